"""What a model learns from its bags' labels: classes, a number, or the order of events."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Objective:
    """Least squares on one standardised output. Arrays have a row for each training bag."""

    targets: Floats
    """(bags, columns), as `loss` takes them."""
    weights: Floats
    """(bags,), with a mean of 1."""
    strata: NDArray[np.intp]
    """(bags,): groups from 0 up, which training draws equally often. The loss undoes that, and follows `weights`."""

    @staticmethod
    def loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return (weights * (outputs - targets).square().sum(-1)).mean()

    def least_squares(self) -> tuple[Floats, Floats]:
        """The responses (bags, outputs) and weights of a least-squares problem that stands in for `loss`."""
        return self.targets, self.weights

    def prior(self) -> Floats:
        """(outputs,): the best outputs for a bag of which nothing is known."""
        return np.zeros(1)


class CrossEntropy(Objective):
    """`targets` are one-hot."""

    @staticmethod
    def loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        # Smoothing bounds the logits, so risks stay apart near 0 and 1 and gradients never turn denormal.
        return (weights * functional.cross_entropy(outputs, targets, reduction="none", label_smoothing=0.02)).mean()

    def prior(self) -> Floats:
        logits = np.log(self.weights @ self.targets)
        return np.asarray(logits - logits.mean())


class PartialLikelihood(Objective):
    """Cox's, within a batch, with Breslow's rule for ties. `targets` are the event and the rank of the time."""

    @staticmethod
    def loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        risk, (event, time) = outputs[:, 0], targets.unbind(-1)
        at_risk = torch.where(time >= time[:, None], risk + weights.log(), -torch.inf)
        return (weights * event * (at_risk.logsumexp(-1) - risk)).mean()

    def least_squares(self) -> tuple[Floats, Floats]:
        """Martingale residuals: the events observed, less those that the Nelson-Aalen hazard expects."""
        event, rank = self.targets[:, 0], self.targets[:, 1].astype(np.intp)
        at_risk = np.bincount(rank, self.weights)[::-1].cumsum()[::-1]
        expected = (np.bincount(rank, self.weights * event) / at_risk).cumsum()[rank]
        return (event - expected)[:, np.newaxis], self.weights
