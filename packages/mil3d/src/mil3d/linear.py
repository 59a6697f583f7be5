"""A ridge model on each slice's mean and range, which is averaged with the networks.

A few hundred labels are too few for a network alone: it learns the patients by heart.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from mil3d.objectives import Floats, Objective
from mil3d.survey import Survey, summarise

_SHARES = (1.0, 0.3, 1.0)
"""Of the kernel: the mean along the directions in which a slice's patches differ; the mean; the range."""
_PENALTY = 0.7
"""The ridge, as a multiple of the kernel's mean diagonal."""
_CONTEXT = 4.0
"""The window's mean is steadier than one slice, so its ridge is this many times weaker."""
_FREE_INTERCEPT = 100.0
_BAGS_AT_ONCE = 2048
_SLOPES = np.concatenate([[0], np.geomspace(0.1, 20, 40)])


@dataclass(frozen=True, eq=False)
class LinearPath:
    """A window's outputs are its slice of interest's own term plus the mean of its slices' context terms."""

    weight: Floats
    """(2, 2, features, outputs), on raw features: own, then context."""
    bias: Floats
    """(outputs,)."""
    share: float
    """Of the model's outputs. The rest is the networks'."""

    def terms(self, patches: NDArray[np.float32] | None) -> Floats:
        """(2, outputs): one slice's own term and its context term. Their sum is its outputs without neighbours."""
        if patches is None:
            return np.zeros((2, len(self.bias)))
        terms: Floats = summarise(patches).ravel() @ self.weight.reshape(2, -1, len(self.bias))
        terms[0] += self.bias
        return terms

    @staticmethod
    def evidence(terms: Floats, present: NDArray[np.bool_]) -> Floats:
        """Windows' terms (..., slices, 2, outputs) to each slice's share of the outputs, (..., slices, outputs)."""
        shares: Floats = terms[..., 1, :] * (present / present.sum(-1, keepdims=True))[..., np.newaxis]
        centre = present.shape[-1] // 2
        shares[..., centre, :] += terms[..., centre, 0, :]
        return shares

    def blend(self, networks: Floats, own: Floats) -> Floats:
        return (1 - self.share) * networks + self.share * own

    @classmethod
    def fit(
        cls, survey: Survey, objective: Objective, share: float, context: bool, random: np.random.Generator
    ) -> "LinearPath":
        """Ridge regression, scaled to fit its own leave-one-out predictions: to nothing, if they tell nothing.

        A large cohort is fitted in parts and averaged, so that the cost grows only with the number of bags.
        """
        responses, weights = objective.least_squares()
        centre = np.average(survey.summaries, 0, weights)
        prior = objective.prior()
        usual = np.average(responses, 0, weights)
        # Bags without neighbours teach nothing about them.
        terms = 2 if context and (survey.summaries[:, 0] != survey.summaries[:, 1]).any() else 1
        deviations = survey.deviations / survey.scaling.scale
        parts = np.array_split(random.permutation(len(weights)), math.ceil(len(weights) / _BAGS_AT_ONCE))
        weight, losses = np.zeros((*centre.shape, responses.shape[1])), np.zeros(len(_SLOPES))
        for rows in parts:
            summaries = ((survey.summaries[rows] - centre)[:, :terms] / survey.scaling.scale).astype(np.float32)
            found, left_out = _ridge(summaries, deviations, responses[rows] - usual, weights[rows] * len(parts))
            weight[:terms] += found / len(parts)
            given = torch.from_numpy(objective.targets[rows]), torch.from_numpy(objective.weights[rows])
            losses += [float(objective.loss(torch.from_numpy(prior + s * left_out), *given)) for s in _SLOPES]
        weight *= _SLOPES[losses.argmin()] / survey.scaling.scale[:, np.newaxis]
        return cls(weight, prior - np.tensordot(centre, weight, 3), share)


def _ridge(
    summaries: NDArray[np.float32], deviations: NDArray[np.float32], responses: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The weights on `summaries`, and each bag's prediction by a fit on the others."""
    # A hospital's stain and scanner move all of a slide's patches alike. Tissue also tells them from each other,
    # so the directions in which one slice's patches differ are penalised less.
    means = summaries[:, :, 0].reshape(-1, summaries.shape[-1])
    along_tissue = np.linalg.multi_dot([means, deviations.T, deviations / len(deviations)])
    along_tissue = along_tissue.reshape(*summaries.shape[:2], -1)
    duals = np.zeros_like(summaries)
    for share, place, values in zip(_SHARES, (0, 0, 1), (along_tissue, *np.moveaxis(summaries, 2, 0)), strict=True):
        values = values * np.array([[1], [_CONTEXT]], np.float32)[: values.shape[1]]
        size = np.average((values * summaries[:, :, place]).sum((1, 2)), weights=weights)
        duals[:, :, place] += values * (share / sum(_SHARES) / size if size > 1e-8 else 0)
    kernel = (summaries.reshape(len(summaries), -1) @ duals.reshape(len(summaries), -1).T).astype(np.float64)
    inverse = np.linalg.inv(kernel + _FREE_INTERCEPT + np.diag(_PENALTY / weights))
    coefficients = inverse @ responses
    return np.tensordot(duals, coefficients, (0, 0)), responses - coefficients / np.diag(inverse)[:, np.newaxis]
