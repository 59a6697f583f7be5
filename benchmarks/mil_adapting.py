"""`MILClassifier.adapted` at each site that is large enough, beside the old model and the local labels alone."""

from collections import defaultdict

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from torch.nn.functional import adaptive_avg_pool2d

from cohorts import FOLDER, read_cohort
from mil3d import MILClassifier
from real_tissue_cells import Encoding, Tissues
from real_tissue_pictures import INPUTS
from workspace import workspace

LOCAL, DRAWS, FEWEST = 36, 8, 20
LABELLED = 3
"""Bags of each patient at the other sites, as in the paper."""


def at_hospital(bags, table, site):
    """Half of its patients give the local labels, and the others are the test."""
    y, patients, here = table["positive"], table["patient"], table["site"] == site

    def of(rows):
        return [bags[row] for row in rows], y[rows]

    random, figures = np.random.default_rng(0), defaultdict(list)
    few = [random.permutation(np.flatnonzero(patients == name))[:LABELLED] for name in np.unique(patients[~here])]
    old = MILClassifier(random_state=0).fit(*of(np.concatenate(few)))
    for _ in range(DRAWS):
        names = random.permutation(np.unique(patients[here]))
        known = np.isin(patients, names[: len(names) // 2])
        local, (unseen, truth) = (
            of(random.permutation(np.flatnonzero(known))[:LOCAL]),
            of(np.flatnonzero(here & ~known)),
        )
        models = {"old": old, "local": MILClassifier(random_state=0).fit(*local), "adapted": old.adapted(*local)}
        for name, model in models.items():
            risk = model.predict_risk(unseen)
            figures[name].append((roc_auc_score(truth, risk), balanced_accuracy_score(truth, risk >= 0.5)))
    return np.mean(list(figures.values()), axis=1).T


def laboratories(tissues):
    """A bag is the quarters of one patch of H&E prostate, benign or cancer. A run of five stands for a patient."""
    cells = tissues.cells(Encoding())
    rows = [(lab, grade, n, own) for lab in "AB" for grade in (0, 3) for n, own in enumerate(cells[lab, grade])]
    bags = [adaptive_avg_pool2d(torch.from_numpy(own).float().permute(2, 0, 1), 2).flatten(1).T for *_, own in rows]
    columns = zip(*((lab, int(grade > 0), f"{lab} {grade} {n // 5}") for lab, grade, n, _ in rows), strict=True)
    return bags, dict(zip(("site", "positive", "patient"), map(np.array, columns), strict=True))


def row(title, figures):
    print(f"| {title} |", " | ".join("; ".join(f"{value:.2f}" for value in line) for line in figures), "|", flush=True)


with workspace(__doc__, cohorts=FOLDER, **INPUTS) as (folder, given):
    print("| Site | AUC: old; local alone; adapted | Balanced accuracy at 0.5, likewise |\n|---|---|---|")
    found = []
    cohorts = {name: read_cohort(given.cohorts, name) for name in ("brain_mri", "tcga_prostate")}
    cohorts["laboratory"] = laboratories(Tissues(folder, given.first, given.second, given.biopsy))
    for name, (bags, table) in cohorts.items():
        for site in np.unique(table["site"]):
            if np.bincount(table["positive"][table["site"] == site], minlength=2).min() >= FEWEST:
                found.append(at_hospital(bags, table, site))
                row(f"{name}, {site}", found[-1])
    row("Mean", np.mean(found, axis=0))
