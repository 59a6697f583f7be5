"""Bags to the risk of an event."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError
from mil3d.estimator import MILEstimator
from mil3d.labels import checked_survival, checked_weights
from mil3d.metrics import concordance
from mil3d.objectives import Floats, Objective, PartialLikelihood


class MILSurvival(MILEstimator):
    """Cox's proportional hazards on bags, with scikit-survival's conventions. `MILEstimator` describes the parameters.

    `y` has the fields `event`, which is false for a censored time, and `time`. `predict` gives a log relative
    hazard: the higher, the sooner the event. Only differences between bags have a meaning.
    """

    _KIND = "MILSurvival"

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Harrell's concordance index."""
        risk = self.predict(X)
        event, time = checked_survival(y, len(risk)).T
        return concordance(event, time, risk, checked_weights(sample_weight, len(risk)))

    def _labels(self, y: Any, count: int) -> NDArray[Any]:
        return checked_survival(y, count)

    def _objective(self, labels: NDArray[Any], weights: Floats) -> Objective:
        event, time = labels.T
        if not event.any():
            raise Mil3dError("Every time is censored. Training needs some bags whose `event` is true.")
        if self.batch_size < 2:
            raise Mil3dError("`batch_size` must be at least 2, because survival is learned by comparing bags.")
        ranks, strata = (np.unique(values, return_inverse=True)[1] for values in (time, event))
        return PartialLikelihood(np.column_stack([event, ranks]), weights, strata)
