"""Whether probabilities mean what they say, and making them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Reliability:
    brier: float
    expected_error: float
    """The mean gap between predicted and observed frequency, weighted by each bin's count."""
    predicted: list[float]
    observed: list[float]
    counts: list[int]


def reliability(truth: ArrayLike, probabilities: ArrayLike, bins: int = 5) -> Reliability:
    """Predicted against observed frequency, in the equal-width bins that hold anything."""
    actual, stated = np.asarray(truth, np.float64), np.asarray(probabilities, np.float64)
    _, which, counts = np.unique(np.minimum(stated * bins // 1, bins - 1), return_inverse=True, return_counts=True)
    predicted, observed = (np.bincount(which, values) / counts for values in (stated, actual))
    error = float(np.average(np.abs(predicted - observed), weights=counts))
    brier = float(np.square(stated - actual).mean())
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
