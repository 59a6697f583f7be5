"""Figures for pooled predictions, with intervals that resample patients, not samples.

`truth` is boolean. A statistic takes `weights` of shape (resamples, samples), the number of times that
each sample was drawn, and gives a value a resample.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError

_RESAMPLES = 2000

Floats = NDArray[np.float64]
Statistic = Callable[[NDArray[np.bool_], Floats, Floats], Floats]


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def _counts_above(truth: NDArray[np.bool_], scores: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, falling, and the true and false positives with that score as the threshold."""
    order = np.argsort(-scores, kind="stable")
    last = np.append(np.diff(scores[order]) != 0, True)
    true, false = ((weights * side)[:, order].cumsum(1)[:, last] for side in (truth, ~truth))
    return scores[order][last], true, false


def auc(truth: NDArray[np.bool_], scores: Floats, weights: Floats) -> Floats:
    true, false = (np.pad(c / c[:, -1:], ((0, 0), (1, 0))) for c in _counts_above(truth, scores, weights)[1:])
    return np.asarray(np.trapezoid(true, false, axis=1))


def _f2_curve(truth: NDArray[np.bool_], scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    thresholds, true, false = _counts_above(truth, scores, weights)
    return thresholds, 5 * true / (4 * true[:, -1:] + true + false)


def best_f2(truth: NDArray[np.bool_], scores: Floats, weights: Floats) -> Floats:
    """F2 at the threshold that suits these very scores, which flatters them."""
    return np.asarray(_f2_curve(truth, scores, weights)[1].max(1))


def f2(truth: NDArray[np.bool_], called: Floats, weights: Floats) -> Floats:
    """F2 of calls (0 or 1) that are already made."""
    return np.asarray(5 * (weights @ (truth * called)) / (weights @ (4 * truth + called)))


def f2_threshold(truth: ArrayLike, scores: ArrayLike) -> float:
    """The threshold with the best F2, halfway to the next lower score."""
    values = np.asarray(scores, np.float64)
    thresholds, curve = _f2_curve(np.asarray(truth, bool), values, np.ones((1, len(values))))
    best = int(curve.argmax())
    return float(thresholds[best : best + 2].mean())


class Bootstrap:
    """One set of resamples of the patients, so that differences between models are paired."""

    def __init__(self, truth: ArrayLike, patients: ArrayLike, resamples: int = _RESAMPLES, seed: int = 0) -> None:
        self.truth = np.asarray(truth, bool)
        if self.truth.all() or not self.truth.any():
            raise Mil3dError("Evaluation needs samples of both classes. Add some of the missing one.")
        weights = _resample(patients, resamples, seed)
        # A resample that lacks a class has no figure.
        self._weights = weights[(weights @ self.truth > 0) & (weights @ ~self.truth > 0)]

    def estimate(self, statistic: Statistic, scores: ArrayLike) -> Estimate:
        return _interval(self._values(statistic, scores))

    def difference(self, statistic: Statistic, scores: ArrayLike, reference: ArrayLike) -> Estimate:
        return _interval(self._values(statistic, scores) - self._values(statistic, reference))

    def _values(self, statistic: Statistic, scores: ArrayLike) -> Floats:
        values = np.asarray(scores, np.float64)
        if values.shape != self.truth.shape or not np.isfinite(values).all():
            raise Mil3dError("Evaluation needs one finite score for each sample.")
        return statistic(self.truth, values, self._weights)


def mean_by_patient(values: ArrayLike, patients: ArrayLike) -> Estimate:
    weights = _resample(patients, _RESAMPLES, 0)
    return _interval(weights @ np.asarray(values, np.float64) / weights.sum(1))


def _resample(patients: ArrayLike, resamples: int, seed: int) -> Floats:
    """The first row is the cohort itself."""
    names, patient = np.unique(patients, return_inverse=True)
    draws = np.random.default_rng(seed).multinomial(len(names), [1 / len(names)] * len(names), resamples)
    return np.vstack([np.ones(len(patient)), draws[:, patient]])


def _interval(values: Floats) -> Estimate:
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return Estimate(float(values[0]), float(low), float(high))


def reader_kappa(readings: Sequence[Mapping[str, Any]]) -> float | None:
    """Fleiss's kappa over the samples with two or more readings ({reader: label}); None if it is undefined."""
    shared = [list(labels.values()) for labels in readings if len(labels) > 1]
    classes = list({label for labels in shared for label in labels})
    if len(classes) < 2:
        return None
    counts = np.array([[labels.count(label) for label in classes] for labels in shared], np.float64)
    readers = counts.sum(1)
    observed = ((counts * (counts - 1)).sum(1) / (readers * (readers - 1))).mean()
    chance = np.square((counts / readers[:, np.newaxis]).mean(0)).sum()
    return float((observed - chance) / (1 - chance))


def concordance(event: ArrayLike, time: ArrayLike, risk: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Harrell's index: of the pairs whose order is known, the share in which the earlier event has the higher risk.

    Equal risks count a half. A time censored at the moment of another's event is the later of the two.
    """
    happened, times, risks = np.asarray(event, bool), np.asarray(time, np.float64), np.asarray(risk, np.float64)
    weight = np.ones(len(times)) if weights is None else np.asarray(weights, np.float64)
    agreeing = pairs = 0.0
    for first in np.flatnonzero(happened):
        later = weight[first] * weight * ((times > times[first]) | ((times == times[first]) & ~happened))
        agreeing += later @ (1 + np.sign(risks[first] - risks)) / 2
        pairs += later.sum()
    if not pairs:
        raise Mil3dError("No event comes before another bag's time, so there is no concordance. Give more bags.")
    return float(agreeing / pairs)
