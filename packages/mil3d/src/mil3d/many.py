"""One model fitted on each of several training sets, as cross-validation needs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from mil3d.bags import Bags
from mil3d.classifier import MILClassifier
from mil3d.together import train_together
from mil3d.training import seeded

_WORKING_COPIES = 6
"""A step's activations and gradients, in copies of its input."""


def fit_many(
    model: MILClassifier, bags: Sequence[Any], labels: ArrayLike, training_sets: Sequence[NDArray[np.intp]]
) -> Iterator[MILClassifier]:
    """A fitted copy of `model` for each set of indices. On CUDA, as many as fit are trained together."""
    at_once = _capacity(model, bags) if len(training_sets) > 1 else 1
    for start in range(0, len(training_sets), at_once):
        sets = training_sets[start : start + at_once]
        if len(sets) > 1 and all(set(np.asarray(labels)[rows]) == set(np.asarray(labels)) for rows in sets):
            yield from fit_together(model, bags, labels, sets)
        else:
            yield from (clone(model).fit([bags[i] for i in rows], np.asarray(labels)[rows]) for rows in sets)


def fit_together(
    model: MILClassifier, bags: Sequence[Any], labels: ArrayLike, training_sets: Sequence[NDArray[np.intp]]
) -> list[MILClassifier]:
    """`fit_many` in the same kernels, on any device. All features go to it, and each set needs every class."""
    checked = Bags(bags)
    windows, models, members = [checked[i] for i in range(len(checked))], [], []
    for rows in training_sets:
        models.append(clone(model))
        own = models[-1].prepare(Bags([bags[i] for i in rows]), np.asarray(labels)[rows])
        members += [replace(member, rows=rows) for member in own]
    with seeded(members[0].seed, torch.device(model.device)):
        train_together(members, windows, model.schedule())
    return models


def _capacity(model: MILClassifier, bags: Sequence[Any]) -> int:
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
