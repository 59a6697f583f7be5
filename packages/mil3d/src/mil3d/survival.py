"""Bags to the risk of an event."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.labels import checked_survival, checked_weights
from mil3d.metrics import concordance
from mil3d.objectives import Floats, Objective, PartialLikelihood
from mil3d.trial import TriedShare

_BAGS_TO_CENTRE_ON = 256


class MILSurvival(TriedShare):
    """Cox's proportional hazards on bags, with scikit-survival's conventions. `MILEstimator` describes the parameters.

    `y` has the fields `event`, which is false for a censored time, and `time`. `predict` gives a log relative
    hazard: the higher, the sooner the event. The training bags' mean is near 0.

    Events are few and tell little, so under hybrid `linear=None` starts from 0.9. A trial fit moves it,
    which nearly doubles the time.
    """

    _KIND = "MILSurvival"
    _HYBRID: ClassVar[dict[str, float]] = TriedShare._HYBRID | {"linear": 0.9}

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

    def _deviance(self, loss: float) -> float:
        return 2 * loss

    @torch.no_grad()
    def _finish(self, bags: Bags, losses: Sequence[Floats]) -> None:
        """The likelihood leaves each network's level to chance. Fix it, so that folds' risks can be pooled."""
        super()._finish(bags, losses)
        some = np.random.default_rng(0).permutation(self._rows)[:_BAGS_TO_CENTRE_ON].tolist()
        vectors = torch.from_numpy(self.embed([partial(bags.plain, index) for index in some]).mean(0))
        for network, vector in zip(self._networks(), vectors.chunk(len(self.networks_)), strict=True):
            network.classifier.bias.sub_(network.classifier(vector.to(network.classifier.weight)))
