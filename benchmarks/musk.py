"""Default settings on MUSK1: ten folds, five seeds, and torchmil's gated ABMIL on the same folds if it is installed."""

import importlib.util
from collections import defaultdict

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from mil3d import MILClassifier
from mil_peers import torchmil_risks
from workspace import workspace


def ours(training, labels, test, seed):
    return MILClassifier(random_state=seed).fit(training, labels).predict_risk(test)


def theirs(training, labels, test, seed):
    return torchmil_risks("ABMIL", training, labels, test, seed, epochs=50)[:, -1]


with workspace(__doc__, table="MUSK1 as CSV: bag, label, then the features") as (_, given):
    table = np.loadtxt(given.table, str, delimiter=",", skiprows=1)
groups = [table[table[:, 0] == name, 1:].astype(np.float32) for name in np.unique(table[:, 0])]
bags, labels = [group[:, 1:] for group in groups], np.array([int(group[0, 0]) for group in groups])
methods = {"mil3d": ours} | ({"torchmil": theirs} if importlib.util.find_spec("torchmil") else {})
aucs = defaultdict(list)
for seed in range(5):
    for name, method in methods.items():
        risk = np.zeros(len(bags))
        for rest, test in StratifiedKFold(10, shuffle=True, random_state=seed).split(labels, labels):
            risk[test] = method([bags[i] for i in rest], labels[rest], [bags[i] for i in test], seed)
        aucs[name].append(roc_auc_score(labels, risk))
for name, values in aucs.items():
    print(f"{name}: pooled AUC {np.mean(values):.3f}, by seed {np.round(values, 3)}")
