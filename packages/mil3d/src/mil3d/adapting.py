"""A fitted classifier carried to another site, with a few dozen local bags and none of the first site's."""

from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.linear import LinearPath
from mil3d.network import MILNetwork
from mil3d.scaling import FeatureRange
from mil3d.training import train

if TYPE_CHECKING:
    from mil3d.classifier import MILClassifier

_EPOCHS = 10
_RATE = 0.3
"""Of the first training's learning rate."""
_LOCAL_SHARE = 0.3
"""Of the logits, from a ridge model on the local bags."""


def adapt(old: "MILClassifier", X: Any, y: Any) -> "MILClassifier":
    networks, bags = old._networks(), Bags(X, old.n_features_in_)
    parameters: dict[str, Any] = old._parameters() | {
        "temperature": 1.0,
        "device": old.device,
        "random_state": old.random_state,
    }
    new: MILClassifier = type(old)(**parameters).set_params(linear=1.0)
    members = new._prepare(bags, y, None)
    if unknown := [label for label in new.classes_.tolist() if label not in old.classes_.tolist()]:
        raise Mil3dError(f"The model knows {old.classes_.tolist()}, but not {unknown}. Use its labels, or fit anew.")
    # A class that the local bags lack takes no part in training, and keeps its weights.
    seen = np.flatnonzero(np.isin(old.classes_, new.classes_))
    schedule = replace(new._schedule(), epochs=_EPOCHS, learning_rate=_RATE * new.learning_rate)
    losses = []
    for member, network in zip(members, networks, strict=True):
        member.network.load_state_dict(_standardised(network, old.feature_range_, seen))
        losses.append(train(member, bags, schedule))
        member.network.classifier = _with_rows(network.classifier, seen, member.network.classifier)

    assert new.linear_path_ is not None
    spread = np.eye(len(old.classes_))[seen]
    weight, bias = _LOCAL_SHARE * new.linear_path_.weight @ spread, _LOCAL_SHARE * new.linear_path_.bias @ spread
    share = _LOCAL_SHARE
    if path := old.linear_path_:
        path, kept = _registered(path, old.feature_range_, new.feature_range_), (1 - _LOCAL_SHARE) * path.share
        weight, bias, share = weight + kept * path.weight, bias + kept * path.bias, share + kept
    new.classes_, new.linear_path_ = old.classes_, LinearPath(weight / share, bias / share, share)
    new.fitted_params_ = new.set_params(linear=parameters["linear"]).get_params()
    new._finish(bags, losses)

    # Another mix of labels moves the local mean, and so every logit. Put even odds midway between the classes.
    objective = members[0].objective
    logits = np.log(new.predict_proba(X)[:, seen].clip(1e-300))
    midway = (objective.targets.T @ logits / objective.targets.sum(0)[:, np.newaxis]).mean(0)
    new.linear_path_.bias[seen] += (objective.prior() - midway + midway.mean()) / share
    return new


def _standardised(network: MILNetwork, scaling: FeatureRange, classes: NDArray[np.intp]) -> dict[str, torch.Tensor]:
    """The weights on standardised features. Training standardises by the local range, which is the registration."""
    state = {name: values.cpu() for name, values in network.state_dict().items()}
    weight, bias = state["attention.embed.weight"], state["attention.embed.bias"]
    state["attention.embed.weight"] = weight * torch.from_numpy(scaling.scale)
    state["attention.embed.bias"] = bias + weight @ torch.from_numpy(scaling.mean)
    return state | {name: state[name][classes] for name in ("classifier.weight", "classifier.bias")}


@torch.no_grad()
def _with_rows(layer: nn.Linear, rows: NDArray[np.intp], trained: nn.Linear) -> nn.Linear:
    layer = deepcopy(layer)
    layer.weight[rows], layer.bias[rows] = trained.weight, trained.bias
    return layer


def _registered(path: LinearPath, old: FeatureRange, new: FeatureRange) -> LinearPath:
    """`path` on features that are first moved from the range `new` to `old`. A patch's offset moves only the mean."""
    gain = old.scale / new.scale
    bias = path.bias + (old.mean - gain * new.mean) @ path.weight[:, 0].sum(0)
    return replace(path, weight=path.weight * gain[:, np.newaxis], bias=bias)
