"""`pathtool demo ihc`: phantom slides through the same code as real ones."""

from pathlib import Path

from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.errors import PathtoolError
from pathtool.ihc.manifest import Manifest
from pathtool.ihc.model import IhcModel
from pathtool.ihc.run import Requesting
from pathtool.ihc.train import train
from pathtool.phantom.slide import PhantomSlide, write_slide_cohort
from pathtool.results import SlideResult
from pathtool.site.demo import write_demo_site


def demo_ihc(
    folder: Path, compute: Compute, recipe: SlideRecipe | None = None, seed: int = 0
) -> dict[str, SlideResult]:
    """The results of six unseen slides, by name. Steps that an earlier run finished are not repeated."""
    unseen = {
        folder / "slides" / f"unseen-{kind}-{number + 1}.tiff": PhantomSlide(6 * seed + 2 * number + offset, not offset)
        for offset, kind in enumerate(("with-focus", "without-focus"))
        for number in range(3)
    }
    if not (folder / "manifest.csv").exists():
        for path, slide in unseen.items():
            slide.write(path)
        write_slide_cohort(folder, seed=seed, progress=compute.progress)
    if not (folder / "model").exists():
        train(Manifest(folder / "manifest.csv"), folder / "model", recipe=recipe, compute=compute)
    outcomes = Requesting(IhcModel(folder / "model", compute)).run(unseen, folder / "results")
    if outcomes.failed:
        raise PathtoolError(" ".join(outcomes.failed.values()))
    write_demo_site(folder, list(unseen)[:3], list(unseen)[3:])
    return outcomes.done
