"""One model fitted on each of several training sets, as cross-validation needs."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from mil3d.bags import Bags
from mil3d.estimator import MILEstimator
from mil3d.together import train_together
from mil3d.training import seeded, train

Model = TypeVar("Model", bound=MILEstimator)

_WORKING_COPIES = 6
"""A step's activations and gradients, in copies of its input."""


def fit_many(
    model: Model,
    bags: Sequence[Any],
    labels: Any,
    training_sets: Sequence[NDArray[np.intp]],
    sample_weight: ArrayLike | None = None,
) -> Iterator[Model]:
    """A fitted copy of `model` for each set of indices. On CUDA, as many as fit are trained together."""
    at_once = _capacity(model, bags) if len(training_sets) > 1 else 1
    for start in range(0, len(training_sets), at_once):
        yield from fit_together(model, bags, labels, training_sets[start : start + at_once], sample_weight)


def fit_together(
    model: Model,
    bags: Sequence[Any],
    labels: Any,
    training_sets: Sequence[NDArray[np.intp]],
    sample_weight: ArrayLike | None = None,
) -> list[Model]:
    """`fit_many` in the same kernels, on any device. All features go to it, unless the sets' classes differ."""
    checked, models, members = Bags(bags), [clone(model) for _ in training_sets], []
    for own, rows in zip(models, training_sets, strict=True):
        members += own._prepare(checked, labels, sample_weight, np.asarray(rows))
    if len(models) > 1 and len({member.network.classifier.out_features for member in members}) == 1:
        with seeded(members[0].seed, torch.device(model.device)):
            losses = list(train_together(members, [checked[i] for i in range(len(checked))], model._schedule()))
    else:
        losses = [train(member, checked, model._schedule()) for member in members]
    for number, own in enumerate(models):
        own._finish(checked, losses[number * model.members : (number + 1) * model.members])
    return models


def _capacity(model: MILEstimator, bags: Sequence[Any]) -> int:
    device = torch.device(model.device)
    if device.type != "cuda":
        return 1
    checked, total, depth, patches = Bags(bags), 0, 1, 1
    for index in range(len(checked)):
        window = checked[index]
        slices = [item for item in window if item is not None]
        total += sum(item.nbytes for item in slices)
        depth, patches = max(depth, len(window)), max(patches, *map(len, slices))
    step = 4 * model.batch_size * depth * patches * (checked.width + model.hidden + 2 * model.attention)
    free = torch.cuda.mem_get_info(device)[0] // 2 - 2 * total
    return max(1, min(32, free // (_WORKING_COPIES * step * model.members)))
