"""A model's scores for patients that it had not seen, from which any operating point can be set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ihcreq.errors import IhcreqError
from ihcreq.slides import LabelledSlide
from mil3d.thresholds import Rate as Rate
from mil3d.thresholds import threshold_for


@dataclass(frozen=True)
class OperatingPoint:
    aim: float
    threshold: float
    sensitivity: Rate
    false_positive_rate: Rate
    promised: bool
    """Whether there were enough requested patients for a new one to reach the threshold as often as is aimed at.

    Even the lowest of n scores is undercut one time in n + 1, so an aim of 0.9 takes 9.
    """


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    scores: NDArray[np.float64]
    requested: NDArray[np.bool_]
    patients: NDArray[np.intp]
    """Numbered, so that a saved model names no one."""

    @classmethod
    def of(cls, slides: Sequence[LabelledSlide], scores: NDArray[np.float64]) -> "HeldOutScores":
        patients = np.unique([slide.patient for slide in slides], return_inverse=True)[1]
        return cls(scores, np.array([slide.requested for slide in slides], bool), patients)

    def rates(self, threshold: float) -> tuple[Rate, Rate]:
        """The sensitivity and the false-positive rate."""
        called, requested = self.scores >= threshold, self.requested
        return Rate.of(called[requested], self.patients[requested]), Rate.of(
            called[~requested], self.patients[~requested]
        )

    def operating_point(self, aim: float) -> OperatingPoint:
        if not 0 < aim <= 1:
            raise IhcreqError(f"Give a `sensitivity` above 0 and at most 1, not {aim}.")
        threshold = threshold_for(aim, self.scores, self.requested)
        sensitivity, false_positive_rate = self.rates(threshold)
        promised = (sensitivity.patients + 1) * (1 - aim) > 1 - 1e-9
        return OperatingPoint(aim, threshold, sensitivity, false_positive_rate, promised)
