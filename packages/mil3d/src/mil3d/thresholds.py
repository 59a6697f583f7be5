"""A threshold for a stated sensitivity, and how sure that sensitivity is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, expit, logit

from mil3d.errors import Mil3dError


def threshold_for(sensitivity: float, scores: ArrayLike, truth: ArrayLike) -> float:
    """From out-of-fold probabilities, a threshold that a new positive reaches with at least that probability.

    A new score is as likely to fall in any of the n + 1 gaps between n known ones, so only
    floor((n + 1)(1 - sensitivity)) of the gaps may lie below. The threshold then drops halfway to the next
    negative, which costs no false call. Halfway is in log-odds, so that a change of prevalence changes no call.
    """
    if not 0 < sensitivity <= 1:
        raise Mil3dError(f"The sensitivity must be above 0 and at most 1, not {sensitivity}.")
    values, positive = np.asarray(scores, np.float64), np.asarray(truth, bool)
    positives = np.sort(values[positive])
    lowest_caught = positives[max(0, math.floor((len(positives) + 1) * (1 - sensitivity) + 1e-9) - 1)]
    below = values[~positive & (values < lowest_caught)]
    if not below.size:
        return float(lowest_caught)
    halfway = expit(logit(np.clip([below.max(), lowest_caught], 1e-15, 1 - 1e-15)).mean())
    return float(np.clip(halfway, np.nextafter(below.max(), 1), lowest_caught))


@dataclass(frozen=True)
class Rate:
    """A share of samples, with exact (Clopper-Pearson) bounds that count each patient once."""

    value: float
    interval: tuple[float, float]
    """Two-sided, 95%."""
    at_least: float
    """One-sided, 95%. It takes 29 patients without a miss to reach 0.9."""
    patients: int

    @classmethod
    def of(cls, called: ArrayLike, patients: ArrayLike) -> "Rate":
        share, count = float(np.mean(np.asarray(called))), len(np.unique(patients))
        hits, misses = share * count, (1 - share) * count
        low, at_least = (float(betaincinv(hits, misses + 1, tail)) if hits else 0.0 for tail in (0.025, 0.05))
        high = float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0
        return cls(share, (low, high), at_least, count)
