"""mil3d's defaults on real cohorts, beside linear models and, if it is installed, torchmil. Times are CPU times."""

import argparse
import importlib.util
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cohorts import FOLDER, SLIDES, read_cohort
from mil3d import POOLINGS, MILClassifier, MILRegressor, MILSurvival
from mil3d.metrics import concordance
from mil_peers import PEERS, torchmil_risks


def report(name, method, bags, y, folds, score):
    """Score the pooled predictions of each seed. A method may give several columns, and is granted its best."""
    scores, started = [], time.process_time()
    for seed in range(given.seeds):
        parts = list(folds(seed))
        found = [method([bags[i] for i in rest], y[rest], [bags[i] for i in test], seed) for rest, test in parts]
        pooled = np.concatenate(found)[np.argsort(np.concatenate([test for _, test in parts]))]
        scores.append([score(y, column) for column in pooled.reshape(len(y), -1).T])
    best = np.array(scores)[:, np.mean(scores, 0).argmax()]
    seconds = (time.process_time() - started) / given.seeds
    print(f"{name:48} {best.mean():.3f}  by seed {best.round(3)}  {seconds:.1f} s a seed", flush=True)


def by_site(table):
    """No hospital is on both sides."""
    return lambda seed: StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(
        table["site"], table["label"], table["site"]
    )


def ours(kind, bags, y, unseen, seed, **settings):
    model = kind(random_state=seed, **settings).fit(bags, y)
    return model.predict_risk(unseen) if kind is MILClassifier else model.predict(unseen)


def means(bags):
    return np.array([bag.mean(0) for bag in bags], np.float64)


def logistic(bags, y, unseen, _):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=2000))
    return model.fit(means(bags), y).predict_proba(means(unseen))[:, 1]


def ridge(bags, y, unseen, _):
    models = (make_pipeline(StandardScaler(), Ridge(alpha)) for alpha in (10, 100, 1000))
    return np.column_stack([model.fit(means(bags), y).predict(means(unseen)) for model in models])


def ridge_cox(bags, y, unseen, _):
    scaler = StandardScaler().fit(means(bags))
    x, at_risk = scaler.transform(means(bags)), y["time"] >= y["time"][y["event"], np.newaxis]

    def loss(alpha, beta):
        shares = at_risk * np.exp(x @ beta)
        totals, observed = shares.sum(1), x[y["event"]].sum(0)
        value = np.log(totals).sum() - observed @ beta + alpha * beta @ beta / 2
        return value, (1 / totals) @ shares @ x - observed + alpha * beta

    fits = (minimize(partial(loss, a), np.zeros(x.shape[1]), jac=True, method="L-BFGS-B") for a in (10, 100, 1000))
    return scaler.transform(means(unseen)) @ np.column_stack([fit.x for fit in fits])


def depth():
    """As in the paper, three slices of each patient are labelled. The AUC is over every slice of unseen patients."""
    slices, table = read_cohort(given.folder, "brain_mri")
    patients, y = table["patient"], table["label"].astype(int)
    windows = [
        [slices[j] if 0 <= j < len(y) and patients[j] == patients[i] else None for j in range(i - 2, i + 3)]
        for i in range(len(y))
    ]

    def folds(seed):
        random = np.random.default_rng(seed)
        for rest, test in GroupKFold(3, shuffle=True, random_state=seed).split(y, groups=patients):
            few = [random.choice(np.flatnonzero(patients == p), 3, replace=False) for p in np.unique(patients[rest])]
            yield np.concatenate(few), test

    for pooling in POOLINGS:
        report(f"brain_mri, {pooling}", partial(ours, MILClassifier, pooling=pooling), windows, y, folds, roc_auc_score)
    report("brain_mri, hybrid without neighbours", partial(ours, MILClassifier), slices, y, folds, roc_auc_score)


def classes(methods):
    for name in SLIDES:
        bags, table = read_cohort(given.folder, name)
        y = np.unique(table["label"], return_inverse=True)[1]
        for label, method in methods.items():
            report(f"{name}, {label}", method, bags, y, by_site(table), roc_auc_score)


def survival():
    for name in SLIDES:
        bags, table = read_cohort(given.folder, name)
        known = np.flatnonzero((table["months"] != "") & (table["event"] != ""))
        bags, table = [bags[i] for i in known], {column: values[known] for column, values in table.items()}
        y = np.rec.fromarrays([table["event"] == "1", table["months"].astype(float)], names="event,time")
        for label, method in {"MILSurvival": partial(ours, MILSurvival), "ridge Cox on the mean": ridge_cox}.items():
            report(
                f"{name}, {label}", method, bags, y, by_site(table), lambda y, risk: concordance(y.event, y.time, risk)
            )


def regression():
    bags, table = read_cohort(given.folder, "tcga_prostate")
    for label, method in {"MILRegressor": partial(ours, MILRegressor), "ridge on the mean": ridge}.items():
        report(
            f"Gleason score, R2, {label}", method, bags, table["gleason_score"].astype(float), by_site(table), r2_score
        )


PARTS = {
    "depth": depth,
    "classes": partial(classes, {"MILClassifier": partial(ours, MILClassifier), "logistic on the mean": logistic}),
    "survival": survival,
    "regression": regression,
}
if importlib.util.find_spec("torchmil"):
    PARTS |= {peer: partial(classes, {f"torchmil's {peer}": partial(torchmil_risks, peer)}) for peer in PEERS}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help=FOLDER)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--seeds", type=int, default=3, help="each draws other folds and other weights")
given = parser.parse_args()
torch.set_num_threads(1)
torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # The first optimiser imports much, which no method should pay.
for part in given.only:
    PARTS[part]()
