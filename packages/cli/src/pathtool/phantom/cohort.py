"""A labelled cohort of phantom biopsies, written as a laboratory would hold one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pathtool.phantom.biopsy import PhantomBiopsy, random_lesion
from pathtool.progress import Progress, silent
from pathtool.tables.write import write_csv

_SMALL = PhantomBiopsy(0, depth_um=280, length_um=512, step_um=20)


@dataclass(frozen=True)
class PhantomCohort:
    """One biopsy a patient. Two in three hold a lesion, and most of those have a labelled slice through it."""

    patients: int = 18
    slices: int = 36
    geometry: PhantomBiopsy = _SMALL
    thickness_um: tuple[float, float] = (20, 120)
    radius_um: tuple[float, float] = (100, 160)
    seed: int = 0

    def biopsies(self) -> Iterator[tuple[PhantomBiopsy, list[int]]]:
        """Each patient's biopsy, and which of its slices are labelled."""
        for patient in range(self.patients):
            seed = 10_000 * (self.seed + 1) + patient
            lesion = random_lesion(seed, self.geometry.depth_um, self.thickness_um, self.radius_um)
            biopsy = replace(self.geometry, seed=seed, lesion=lesion if patient % 3 else None)
            count = self.slices // self.patients + (patient < self.slices % self.patients)
            margin = round(0.1 * biopsy.n_slices)
            order = np.random.default_rng(seed).permutation(range(margin, biopsy.n_slices - margin)).tolist()
            through_lesion = [index for index in order if biopsy.is_high_grade(index)][:1]
            yield biopsy, sorted(list(dict.fromkeys(through_lesion + order))[:count])

    def write(self, folder: Path, progress: Progress = silent) -> Path:
        """Write `volumes/` and `labels.csv`, whose path is returned. The labels are the phantom's truth."""
        rows = []
        with progress("Making phantom biopsies", self.patients) as advance:
            for number, (biopsy, labelled) in enumerate(self.biopsies(), 1):
                volume = f"volumes/patient-{number:02}.ome.zarr"
                biopsy.write(folder / volume)
                rows += [(f"patient-{number:02}", volume, i, int(biopsy.is_high_grade(i))) for i in labelled]
                advance(1)
        write_csv(folder / "labels.csv", ("patient", "volume", "slice", "label"), rows)
        return folder / "labels.csv"
