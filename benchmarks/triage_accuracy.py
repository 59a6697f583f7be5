"""How often the chosen sections of unseen phantom biopsies cut a lesion 20 to 60 um thick."""

from dataclasses import replace

import numpy as np

from mil3d import MILClassifier, evenly_spaced
from pathio import Biopsy, open_volume
from pathtool.cli.console import show_progress
from pathtool.encoding.recipe import Compute
from pathtool.encoding.volumes import PixelStack
from pathtool.phantom.biopsy import PhantomBiopsy, random_lesion
from pathtool.phantom.cohort import PhantomCohort
from pathtool.triage.labels import Labels
from pathtool.triage.run import Triage
from pathtool.triage.train import train
from workspace import workspace

BIOPSIES = 20
SHAPE = PhantomBiopsy(0, depth_um=400, width_um=256, length_um=768, step_um=1)
COHORT = PhantomCohort(patients=36, slices=72, geometry=replace(SHAPE, step_um=20), seed=1)

with workspace(__doc__) as (folder, _):
    compute = Compute(cache=folder / "cache", progress=show_progress)
    if not (folder / "labels.csv").exists():
        COHORT.write(folder, show_progress)
    labels = Labels(folder / "labels.csv")
    models = {
        pooling: train(
            labels,
            folder / pooling,
            MILClassifier(pooling, members=3, random_state=0),
            compute=compute,
            overwrite=True,
        )
        for pooling in ("hybrid", "weighted")
    }
    hits: dict[str, list[bool]] = {}
    for seed in range(500, 500 + BIOPSIES):
        phantom = replace(SHAPE, seed=seed, lesion=random_lesion(seed, SHAPE.depth_um, (20, 60)))
        if not (path := folder / f"unseen-{seed}.ome.zarr").exists():
            phantom.write(path)
        choices = {}
        with open_volume(path) as volume:
            for pooling, model in models.items():
                findings = Triage(model).assess(PixelStack(Biopsy(volume), model.source))
                choices[f"{pooling}: first chosen section"] = findings.chosen[:1]
                choices[f"{pooling}: any of three chosen"] = findings.chosen
                choices[f"{pooling}: peak of the profile"] = [int(np.nanargmax(findings.profile.risk))]
        choices["any of three evenly spaced"] = evenly_spaced(findings.profile.depths_um)
        for name, indices in choices.items():
            hits.setdefault(name, []).append(any(map(phantom.is_high_grade, indices)))
    for name, found in hits.items():
        print(f"{name:34} {sum(found)} of {BIOPSIES}")
