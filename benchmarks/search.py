"""`--search` against the exhaustive run, on unseen 720-slice phantoms with a lesion 20 to 60 um thick."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np

from pathtool.phantom.biopsy import PhantomBiopsy, random_lesion
from pathtool.phantom.cohort import PhantomCohort
from workspace import workspace

BIOPSIES = 40
SHAPE = PhantomBiopsy(0, depth_um=720, width_um=256, length_um=768, step_um=1)
COHORT = PhantomCohort(patients=36, slices=72, geometry=replace(SHAPE, depth_um=400, step_um=20), seed=1)


def write(phantom, path):
    if not path.exists():
        phantom.write(path)
    return phantom, path


def main(folder):
    from pathio import Biopsy, open_volume
    from pathtool.encoding.recipe import Compute
    from pathtool.encoding.volumes import PixelStack
    from pathtool.triage.findings import Selection
    from pathtool.triage.labels import Labels
    from pathtool.triage.run import Triage
    from pathtool.triage.train import train

    phantoms = [replace(SHAPE, seed=s, lesion=random_lesion(s, 720, (20, 60))) for s in range(900, 900 + BIOPSIES)]
    compute, rows = Compute(cache=folder / "cache"), []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        written = pool.map(write, phantoms, [folder / f"{phantom.seed}.ome.zarr" for phantom in phantoms])
        if not (folder / "labels.csv").exists():
            COHORT.write(folder)
        model = train(Labels(folder / "labels.csv"), folder / "model", compute=compute, overwrite=True)
        for phantom, path in written:
            stack = PixelStack(Biopsy(open_volume(path)), model.source)
            whole, found = (Triage(model, Selection(search=search)).assess(stack) for search in (False, True))
            hits = [phantom.is_high_grade(findings.chosen[0]) for findings in (whole, found)]
            gap = abs(found.profile.risk[found.chosen[0]] - whole.profile.risk[whole.chosen[0]])
            rows.append((*hits, gap, found.profile.read.sum()))
            print(f"{phantom.seed}: cuts {hits}, risk differs by {gap:.4f}, {rows[-1][-1]} slices read", flush=True)
    exhaustive, cuts, gaps, read = np.array(rows).T
    print(
        f"the first section cuts the lesion: exhaustive {exhaustive.sum():.0f}, search {cuts.sum():.0f} of {len(rows)}"
    )
    print(f"and is within 0.02 of the exhaustive risk: {(cuts * (gaps <= 0.02)).sum():.0f} of {len(rows)}")
    print(f"slices read of 720: {read.mean():.0f} on average, {read.max():.0f} at most")


if __name__ == "__main__":
    with workspace(__doc__) as (place, _):
        main(place)
