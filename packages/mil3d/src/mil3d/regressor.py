"""Bags to a number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.labels import checked_numbers
from mil3d.objectives import Floats, Objective
from mil3d.trial import TriedShare


@dataclass(eq=False, repr=False, kw_only=True)
class MILRegressor(RegressorMixin, TriedShare):  # type: ignore[misc]
    """Bags to a number in any unit, by least squares. `MILEstimator` describes bags and the parameters.

    A size takes finer learning than an order, so it has less dropout, and a small cohort gets up to 300 steps.
    Under hybrid, `linear=None` moves the linear share from 0.7 by a trial fit, which nearly doubles the time.
    """

    dropout: float = 0.1

    _KIND = "MILRegressor"
    _FEWEST_STEPS = 300

    def _labels(self, y: Any, count: int) -> NDArray[Any]:
        return checked_numbers(y, count, "y")

    def _objective(self, labels: NDArray[Any], weights: Floats) -> Objective:
        if not np.ptp(labels):
            raise Mil3dError(f"Every bag has the value {labels[0]}. Training needs at least two.")
        self._mean = float(np.average(labels, weights=weights))
        self._scale = float(np.sqrt(np.average(np.square(labels - self._mean), weights=weights)))
        return Objective(self._standardised(labels[:, np.newaxis]), weights, np.zeros(len(labels), np.intp))

    def _standardised(self, predictions: NDArray[Any]) -> NDArray[Any]:
        return np.asarray((predictions - self._mean) / self._scale)

    def _deviance(self, loss: float) -> float:
        return float(np.log(loss))

    @torch.no_grad()
    def _finish(self, bags: Bags, losses: Sequence[Floats]) -> None:
        """Training saw standardised labels. Fold their unit into the last layers."""
        for network in self._networks():
            network.classifier.weight.mul_(self._scale)
            network.classifier.bias.mul_(self._scale).add_(self._mean)
        if path := self.linear_path_:
            self.linear_path_ = replace(
                path, weight=path.weight * self._scale, bias=path.bias * self._scale + self._mean
            )
        super()._finish(bags, losses)
