"""`pathtool demo triage`: a phantom cohort through the same code as real data."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from pathtool.encoding.recipe import Compute, Recipe
from pathtool.errors import PathtoolError
from pathtool.phantom.biopsy import PhantomBiopsy, random_lesion
from pathtool.phantom.cohort import PhantomCohort
from pathtool.results import VolumeResult
from pathtool.triage.labels import Labels
from pathtool.triage.model import TriageModel
from pathtool.triage.run import Triage
from pathtool.triage.train import train


@dataclass(frozen=True)
class TriageDemo:
    unseen: PhantomBiopsy
    result: VolumeResult


def demo_triage(folder: Path, compute: Compute, recipe: Recipe | None = None, seed: int = 0) -> TriageDemo:
    """`folder` is the demo's own. Steps that an earlier run finished are not repeated."""
    unseen = PhantomBiopsy(seed, step_um=5, lesion=random_lesion(seed, 400, (20, 60)))
    volume = folder / "volumes" / "unseen.ome.zarr"
    if not (folder / "labels.csv").exists():
        shutil.rmtree(folder / "volumes", ignore_errors=True)
        with compute.progress("Making the unseen biopsy", 1) as advance:
            unseen.write(volume)
            advance(1)
        PhantomCohort(seed=seed).write(folder, compute.progress)
    if not (folder / "model").exists():
        train(Labels(folder / "labels.csv"), folder / "model", recipe=recipe, compute=compute)
    outcomes = Triage(TriageModel(folder / "model", compute)).run([volume], folder / "results")
    if outcomes.failed:
        raise PathtoolError(outcomes.failed["unseen"])
    return TriageDemo(unseen, outcomes.done["unseen"])
