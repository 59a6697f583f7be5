"""Whether probabilities mean what they say, and making them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_LEAST_SLOPE = 0.05

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Reliability:
    brier: float
    expected_error: float
    """The mean gap between predicted and observed frequency, weighted by each bin's count."""
    predicted: list[float]
    observed: list[float]
    counts: list[int]


def reliability(
    truth: ArrayLike, probabilities: ArrayLike, bins: int = 5, weights: ArrayLike | None = None
) -> Reliability:
    """Predicted against observed frequency, in the equal-width bins that hold anything.

    `weights`, one above 0 for each sample, enter every figure but `counts`.
    """
    actual, stated = np.asarray(truth, np.float64), np.asarray(probabilities, np.float64)
    weight = np.ones_like(stated) if weights is None else np.asarray(weights, np.float64)
    _, which, counts = np.unique(np.minimum(stated * bins // 1, bins - 1), return_inverse=True, return_counts=True)
    totals = np.bincount(which, weight)
    predicted, observed = (np.bincount(which, weight * values) / totals for values in (stated, actual))
    error = float(np.average(np.abs(predicted - observed), weights=totals))
    brier = float(np.average(np.square(stated - actual), weights=weight))
    return Reliability(brier, error, predicted.tolist(), observed.tolist(), counts.tolist())


def soften(probabilities: ArrayLike, temperature: float) -> Floats:
    """(samples, classes) probabilities as they would be with the logits divided by `temperature`."""
    powers = np.maximum(np.asarray(probabilities, np.float64), 1e-300) ** (1 / temperature)
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def fit_temperature(targets: ArrayLike, probabilities: ArrayLike) -> float:
    """The temperature, from 1 to 20, that best fits held-out `probabilities` to the true columns `targets`.

    It is never below 1: a small cohort can show that a model is overconfident, but not that it may be bolder.
    """
    columns, candidates = np.asarray(targets), np.geomspace(1, 20, 61)
    weights = 1 / np.bincount(columns)[columns]  # Training draws the classes equally.
    rows = np.arange(len(columns))
    losses = [-weights @ np.log(soften(probabilities, t)[rows, columns]) for t in candidates]
    return float(candidates[np.argmin(losses)])


@dataclass(frozen=True)
class Platt:
    """log-odds = slope x score + intercept."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: ArrayLike, truth: ArrayLike, prevalence: float | None = None) -> "Platt":
        """Fit held-out scores, then shift from the sample's prevalence to the stated one.

        Platt's softened targets keep a cohort that separates perfectly from giving certainty. The slope stays
        above zero, so the order of scores is kept.
        """
        from sklearn.linear_model import LogisticRegression  # Slow to import, and applying a fit does not need it.

        values, actual = np.asarray(scores, np.float64), np.asarray(truth, bool)
        positives, negatives = actual.sum(), (~actual).sum()
        targets = np.where(actual, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        both_ways = (np.tile(values, 2)[:, np.newaxis], np.repeat([1, 0], len(values)))
        # Heavy weights make the penalty slight. Its own setting has another name from scikit-learn 1.10 on.
        fitted = LogisticRegression().fit(*both_ways, sample_weight=100 * np.concatenate([targets, 1 - targets]))
        slope, intercept = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
        if slope < _LEAST_SLOPE:
            slope, intercept = _LEAST_SLOPE, _logit(targets.mean()) - _LEAST_SLOPE * float(values.mean())
        return cls(slope, intercept + (_logit(prevalence) - _logit(actual.mean()) if prevalence else 0.0))

    def log_odds(self, scores: ArrayLike) -> Floats:
        return self.slope * np.asarray(scores, np.float64) + self.intercept


def _logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))
