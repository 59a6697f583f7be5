"""The linear path's share, set by a trial fit.

A fixed share would shrink every answer where only the networks can learn, and let in their noise where they cannot.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.estimator import MILEstimator
from mil3d.training import Member, train

_FEWEST_HELD_OUT = 5
_SHARES = np.linspace(0, 1, 21)
_SHARE_DEVIATION = 0.3
"""How far the best share is expected to lie from the usual one."""


class TriedShare(MILEstimator):
    """An estimator of one output, whose share moves from the usual as far as a quarter of the bags bears out."""

    def _deviance(self, loss: float) -> float:
        """From the objective's loss to minus twice a bag's log-likelihood, but for a constant."""
        raise NotImplementedError

    def _prepare(
        self, bags: Bags, y: Any, sample_weight: ArrayLike | None, among: NDArray[np.intp] | None = None
    ) -> list[Member]:
        members = super()._prepare(bags, y, sample_weight, among)
        first, path = members[0], self.linear_path_
        held_out, rest = np.split(
            np.random.default_rng(first.seed).permutation(len(first.rows)), [len(first.rows) // 4]
        )
        if self.linear is not None or not path or len(held_out) < _FEWEST_HELD_OUT:
            return members
        trial = clone(self).set_params(linear=1.0, members=1, random_state=first.seed)
        try:
            (member,) = trial._prepare(bags, y, sample_weight, first.rows[rest])
        except Mil3dError:  # All the events, or all the values that differ, are among the bags held out.
            return members
        trial._finish(bags, [train(member, bags, self._schedule())])
        unseen = [partial(bags.plain, index) for index in first.rows[held_out].tolist()]
        linear, trial.linear_path_ = trial.predict(unseen), None
        networks, objective = trial.predict(unseen), first.objective
        given = torch.from_numpy(objective.targets[held_out]), torch.from_numpy(objective.weights[held_out])
        outputs = (self._standardised(share * linear + (1 - share) * networks) for share in _SHARES)
        deviances = [self._deviance(float(objective.loss(torch.from_numpy(o[:, np.newaxis]), *given))) for o in outputs]
        costs = len(held_out) * np.array(deviances) + np.square((_SHARES - path.share) / _SHARE_DEVIATION)
        self.linear_path_ = replace(path, share=float(_SHARES[costs.argmin()]))
        return members

    def _standardised(self, predictions: NDArray[Any]) -> NDArray[Any]:
        """In the unit of the objective's targets."""
        return predictions
