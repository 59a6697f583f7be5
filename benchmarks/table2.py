"""The paper's Table 2 on a phantom cohort of its size, and our training recipe against the authors'."""

import time

import numpy as np

from mil3d import MILClassifier
from mil3d.folds import patient_folds
from mil3d.metrics import Bootstrap, auc
from mil3d.nested import out_of_fold, splits
from pathtool.cli.console import show_progress
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.encoding.volumes import VolumeEncoder
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.cohort import PhantomCohort
from pathtool.triage.bags import CohortBags
from pathtool.triage.evaluate import Evaluation
from pathtool.triage.labels import Labels, open_cohort
from pathtool.triage.study import Design, ModelFits
from workspace import workspace

# Lesions are small in a 12-patch slice, so that no model is right every time.
COHORT = PhantomCohort(54, 124, PhantomBiopsy(0, 240, 512, 1536, 10), (80, 200), (50, 100), seed=2)
AUTHORS = {"hidden": 512, "attention": 256, "dropout": 0.7, "learning_rate": 2e-4, "weight_decay": 1e-5}
RECIPES = {
    "the authors'": AUTHORS | {"epochs": 50, "batch_size": 1},
    "ours": {},
    "ours, 8 patches a slice": {"max_patches": 8},
}


def interval(row, name, form=".2f"):
    return f"{row[name]:{form}} ({row[f'{name}_ci'][0]:{form}} to {row[f'{name}_ci'][1]:{form}})"


with workspace(__doc__) as (folder, _):
    compute, labels = Compute(cache=folder / "cache", progress=show_progress), Labels(folder / "labels.csv")
    if not labels.path.exists():
        COHORT.write(folder, show_progress)
    metrics = Evaluation(labels, folder / "evaluation", overwrite=True).cross_validate(
        Design(compare=True), compute=compute
    )
    for row in metrics["poolings"]:
        nested = row["nested"]
        cells = [row["pooling"], row["neighbours"], interval(row, "auc"), f"{row['best_f2']:.2f}"]
        cells += [interval(nested, "auc"), interval(nested, "auc_difference", "+.2f"), f"{nested['f2']:.2f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(metrics["worst_grade"])

    with open_cohort(labels, VolumeEncoder(Recipe(), compute)) as cohort:
        model, risks, seconds = MILClassifier("weighted", random_state=0), {}, {}
        bags = CohortBags(cohort, [model], compute).bags(model)
        parts = splits(patient_folds(cohort.labels, cohort.patients))
        bootstrap = Bootstrap(cohort.truth, cohort.patients)
        for name, settings in RECIPES.items():
            fits = ModelFits(MILClassifier("weighted", random_state=0, **settings), bags, cohort.labels)
            started = time.perf_counter()
            fits.fit(parts)
            seconds[name] = time.perf_counter() - started
            risks[name] = out_of_fold(fits.probabilities, parts) @ np.isin(fits.classes, cohort.high_risk)
            gain = np.round(bootstrap.difference(auc, risks[name], next(iter(risks.values()))), 3)
            speed = next(iter(seconds.values())) / seconds[name]
            value = bootstrap.estimate(auc, risks[name]).value
            print(f"{name}: {seconds[name]:.0f} s, {speed:.1f}x, AUC {value:.3f}, difference {gain}")
