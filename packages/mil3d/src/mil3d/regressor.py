"""Bags to a number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin, clone

from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.estimator import MILEstimator
from mil3d.labels import checked_numbers
from mil3d.objectives import Floats, Objective
from mil3d.training import Member, train

_FEWEST_HELD_OUT = 5
_SHARE_DEVIATION = 0.3
"""How far the best share is expected to lie from the usual one."""


@dataclass(eq=False, repr=False, kw_only=True)
class MILRegressor(RegressorMixin, MILEstimator):  # type: ignore[misc]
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
        return Objective((labels[:, np.newaxis] - self._mean) / self._scale, weights, np.zeros(len(labels), np.intp))

    def _prepare(
        self, bags: Bags, y: Any, sample_weight: ArrayLike | None, among: NDArray[np.intp] | None = None
    ) -> list[Member]:
        members = super()._prepare(bags, y, sample_weight, among)
        if self.linear is None and (path := self.linear_path_):
            self.linear_path_ = replace(path, share=self._tried_share(bags, members[0], path.share))
        return members

    def _tried_share(self, bags: Bags, member: Member, usual: float) -> float:
        """The linear path's share, moved from `usual` as far as a trial on a quarter of the bags bears out.

        A fixed share keeps the order of bags, but shrinks every answer where only the networks can learn.
        """
        y, weights = np.zeros((2, len(bags)))
        y[member.rows], weights[member.rows] = member.objective.targets[:, 0], member.objective.weights
        held_out, rest = np.split(np.random.default_rng(member.seed).permutation(member.rows), [len(member.rows) // 4])
        if len(held_out) < _FEWEST_HELD_OUT or not np.ptp(y[rest]):
            return usual
        trial = clone(self).set_params(linear=1.0, members=1, random_state=member.seed)
        trial._finish(bags, [train(trial._prepare(bags, y, weights, rest)[0], bags, self._schedule())])
        unseen = [partial(bags.plain, index) for index in held_out.tolist()]
        linear, trial.linear_path_ = trial.predict(unseen), None
        gap = linear - trial.predict(unseen)
        error, weight = y[held_out] - linear + (1 - usual) * gap, weights[held_out]
        doubt = np.average(np.square(error), weights=weight) / _SHARE_DEVIATION**2
        return float(np.clip(usual + weight @ (gap * error) / (weight @ np.square(gap) + doubt), 0, 1))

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
