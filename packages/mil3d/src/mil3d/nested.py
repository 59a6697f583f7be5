"""Which samples each fit of an evaluation may see, and choices that are made without a sample's own fold.

A training set is a mask over the samples. A `Predict` gives, for one, the predictions of a model fitted to it: a row
for every sample, of which only those outside the set are read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.calibration import fit_temperature, soften
from mil3d.metrics import auc, f2_threshold

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Predict = Callable[[Mask], Floats]


@dataclass(frozen=True, eq=False)
class Split:
    training: Mask
    test: Mask


def splits(folds: ArrayLike, among: Mask | None = None) -> list[Split]:
    """Each fold against the others, `among` some of the samples."""
    fold = np.asarray(folds)
    kept = np.ones(len(fold), bool) if among is None else among
    return [Split(kept & (fold != number), kept & (fold == number)) for number in np.unique(fold[kept])]


def nested_splits(outer: ArrayLike, inner: ArrayLike) -> list[Split]:
    """All that `choose_within_folds` asks for."""
    return [split for fold in splits(outer) for split in (fold, *splits(inner, fold.training))]


def site_splits(sites: ArrayLike, patients: ArrayLike, most: int = 10) -> list[Split]:
    """Each site against the others; beyond `most` sites, groups of like size. No patient is on both sides."""
    _, site, sizes = np.unique(sites, return_inverse=True, return_counts=True)
    group, filled = np.zeros(len(sizes), np.intp), np.zeros(most)
    for number in np.argsort(-sizes, kind="stable"):
        group[number] = filled.argmin()
        filled[group[number]] += sizes[number]
    names = np.asarray(patients)
    return [Split(~np.isin(names, names[split.test]), split.test) for split in splits(group[site])]


def with_fewer_patients(split: Split, share: float, truth: ArrayLike, patients: ArrayLike, seed: int = 0) -> Split:
    """`share` of the training patients of each class. A smaller share is part of a larger one."""
    names, positive = np.asarray(patients), np.asarray(truth, bool)
    known = np.random.default_rng(seed).permutation(np.unique(names[split.training]))
    has_positive = np.isin(known, names[positive])
    kept = [side[: round(share * len(side))] for side in (known[has_positive], known[~has_positive])]
    return Split(split.training & np.isin(names, np.concatenate(kept)), split.test)


def out_of_fold(predict: Predict, parts: Sequence[Split]) -> Floats:
    """Each tested sample's row from the fit that left it out, in the samples' order."""
    rows = np.concatenate([np.flatnonzero(part.test) for part in parts])
    return np.concatenate([predict(part.training)[part.test] for part in parts])[np.argsort(rows)]


@dataclass(frozen=True, eq=False)
class Nested:
    risk: Floats
    called: Mask
    """Whether the risk reached the F2 threshold of its fold."""
    calibrated: Floats
    chosen: list[int]
    """The candidate that each fold took."""


def choose_within_folds(
    candidates: Sequence[Predict], targets: ArrayLike, high_risk: ArrayLike, outer: ArrayLike, inner: ArrayLike
) -> Nested:
    """In each outer fold, take the best candidate and set its threshold and temperature on the other folds alone.

    Candidates give class probabilities. `targets` is each sample's true column, and `high_risk` marks the columns.
    """
    columns, risky = np.asarray(targets), np.asarray(high_risk, bool)
    risk, called, calibrated = np.zeros((3, len(columns)))
    chosen = []
    for fold in splits(outer):
        truth = risky[columns[fold.training]]
        within = [out_of_fold(predict, splits(inner, fold.training)) for predict in candidates]
        best = int(np.argmax([auc(truth, found @ risky, np.ones((1, len(truth))))[0] for found in within]))
        held_out = candidates[best](fold.training)[fold.test]
        risk[fold.test] = held_out @ risky
        called[fold.test] = risk[fold.test] >= f2_threshold(truth, within[best] @ risky)
        calibrated[fold.test] = soften(held_out, fit_temperature(columns[fold.training], within[best])) @ risky
        chosen.append(best)
    return Nested(risk, called.astype(bool), calibrated, chosen)
