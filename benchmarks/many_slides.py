"""Memory and open files over 200 slides in one `ihc run`, with a tiny random encoder. Linux only."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
import timm
from safetensors.torch import save_file

from ihcreq.requester import Settings
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.ihc.manifest import Manifest
from pathtool.ihc.model import IhcModel
from pathtool.ihc.run import Requesting
from pathtool.ihc.train import train
from pathtool.phantom.slide import PhantomSlide, write_slide_cohort
from workspace import workspace

SLIDES, WARM_UP, MOST_GROWTH_MB = 200, 40, 50


def write_scans(folder: Path) -> None:
    """JPEG tiles through OpenSlide, and OME-TIFF without it."""
    folder.mkdir()
    per_cm = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER"}
    for number in range(SLIDES):
        suffix = ".ome.tif" if number % 2 else ".tiff"
        path = folder / f"scan-{number:03}{suffix}"
        if number < 8:
            rgb = PhantomSlide(number, ambiguous=number % 3 == 0).pixels()
            tifffile.imwrite(path, rgb, tile=(256, 256), compression="jpeg", **per_cm)
        else:
            shutil.copyfile(folder / f"scan-{number % 8:03}{suffix}", path)


def main() -> None:
    samples = []

    @contextmanager
    def sample_after_each(description: str, total: float):
        def advance(_: float) -> None:
            if description == "All inputs":
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                samples.append((pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(list(Path("/proc/self/fd").iterdir()))))

        yield advance

    with workspace(__doc__) as (folder, _):
        if not (folder / "model").exists():
            save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), folder / "tiny.safetensors")
            recipe = SlideRecipe("test_resnet", weights={"": folder / "tiny.safetensors"})
            manifest = Manifest(write_slide_cohort(folder, 8))
            write_scans(folder / "scans")
            train(manifest, folder / "model", Settings(), recipe, Compute("cpu", cache=folder / "training"))
        shutil.rmtree(folder / "cache", ignore_errors=True)
        model = IhcModel(folder / "model", Compute("cpu", cache=folder / "cache", progress=sample_after_each))
        outcomes = Requesting(model, overwrite=True).run([folder / "scans"], folder / "results")
    assert len(samples) == len(outcomes.done) == SLIDES, outcomes.failed
    print("slides  resident MB  open files")
    for done in (1, *range(WARM_UP, SLIDES + 1, WARM_UP)):
        print(f"{done:6}  {samples[done - 1][0]:11.0f}  {samples[done - 1][1]:10}")
    early, late = (np.median(samples[end - 20 : end], axis=0) for end in (WARM_UP, SLIDES))
    print(f"From slide {WARM_UP} on: {late[0] - early[0]:+.0f} MB, {late[1] - early[1]:+.0f} files")
    if late[0] - early[0] > MOST_GROWTH_MB or late[1] > early[1]:
        raise SystemExit("Memory or open files grow with the number of slides.")


if __name__ == "__main__":
    main()
