"""Held-out predictions. Each training set is fitted once, and can be kept so that a stopped run resumes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mil3d import MILClassifier, fit_many
from pathtool.files import whole_file
from pathtool.progress import Advance

Mask = NDArray[np.bool_]


class Fits:
    """One model's settings over one cohort's bags. `folder` must be of that model and those bags alone."""

    def __init__(
        self, model: MILClassifier, bags: Sequence[Any], labels: Sequence[str], folder: Path | None = None
    ) -> None:
        self.model, self.bags, self.labels, self._folder = model, bags, np.array(labels), folder
        self.classes: list[str] = np.unique(self.labels).tolist()
        self._predicted: dict[str, NDArray[np.float64]] = {}

    def missing(self, training_sets: Sequence[Mask]) -> list[Mask]:
        distinct = {_key(mask): mask for mask in training_sets}
        for key in distinct.keys() - self._predicted.keys():
            if self._folder and (self._folder / f"{key}.npy").is_file():
                self._predicted[key] = np.load(self._folder / f"{key}.npy")
        return [mask for key, mask in distinct.items() if key not in self._predicted]

    def fit(self, training_sets: Sequence[Mask], advance: Advance) -> None:
        missing = self.missing(training_sets)
        learnable = [mask for mask in missing if len(set(self.labels[mask])) > 1]
        fitted = fit_many(self.model, self.bags, self.labels, [np.flatnonzero(mask) for mask in learnable])
        for mask in missing:
            probabilities = np.full((2, len(mask), len(self.classes)), 1 / len(self.classes))
            # A tiny cohort's inner fold may hold one class. It teaches nothing, and says so by even odds.
            if len(set(self.labels[mask])) > 1:
                model, held_out = next(fitted), np.flatnonzero(~mask)
                probabilities[:, held_out] = 0
                columns = np.searchsorted(self.classes, model.classes_)
                probabilities[np.ix_(np.arange(2), held_out, columns)] = window_and_own(
                    model, [self.bags[i] for i in held_out.tolist()]
                )
            self._predicted[_key(mask)] = probabilities
            if self._folder:
                with whole_file(self._folder / f"{_key(mask)}.npy") as draft:
                    np.save(draft, probabilities)
            advance(1)

    def out_of_fold(self, folds: NDArray[np.intp], among: Mask, alone: bool = False) -> NDArray[np.float64]:
        """(samples, classes) for those `among`, each from the fit on the other folds among them."""
        probabilities = np.empty((len(folds), len(self.classes)))
        for fold, mask in zip(np.unique(folds[among]), training_sets(folds, among), strict=True):
            probabilities[folds == fold] = self._predicted[_key(mask)][int(alone), folds == fold]
        return probabilities[among]

    def risk(self, probabilities: NDArray[np.float64], high_risk: Sequence[str]) -> NDArray[np.float64]:
        return np.asarray(probabilities[:, np.isin(self.classes, high_risk)].sum(1))


def window_and_own(model: MILClassifier, bags: Sequence[Any]) -> NDArray[np.float64]:
    """(2, bags, classes): the probabilities of each window, and of its slice of interest alone."""
    pairs = [(e.probabilities, e.own_probabilities[len(e.own_probabilities) // 2]) for e in model.explain(bags)]
    return np.array(pairs).swapaxes(0, 1)


def training_sets(folds: NDArray[np.intp], among: Mask) -> list[Mask]:
    return [among & (folds != fold) for fold in np.unique(folds[among])]


def _key(mask: Mask) -> str:
    return hashlib.sha256(mask.tobytes()).hexdigest()[:16]
