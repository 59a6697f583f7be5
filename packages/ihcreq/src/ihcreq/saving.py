"""A `Requester` as safetensors, LightGBM text and JSON. Nothing in them is run."""

import json
from dataclasses import asdict
from pathlib import Path

import lightgbm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from ihcreq.booster import Booster
from ihcreq.ensemble import Ensemble
from ihcreq.errors import IhcreqError
from ihcreq.feature_space import FeatureSpace
from ihcreq.members.kinds import member_kind
from ihcreq.requester import Requester
from mil3d import FeatureRange, whole_file
from mil3d.calibration import Platt

FORMAT_VERSION = 1
_TENSORS, _TREES, _NUMBERS = "ensemble.safetensors", "booster.txt", "requester.json"


def save_requester(requester: Requester, folder: Path) -> None:
    """Write three files into an existing folder."""
    kind, space = requester.ensemble.kind, requester.space
    arrays = {"mean": space.range.mean, "scale": space.range.scale, "axes": space.axes}
    tensors = nn.ModuleList(requester.ensemble.networks).state_dict() | {k: torch.tensor(v) for k, v in arrays.items()}
    numbers = {
        "format_version": FORMAT_VERSION,
        "kind": kind.name,
        "kind_settings": vars(kind),
        "members": len(requester.ensemble.networks),
        "limit": space.range.limit,
        "residual_limit": space.residual_limit,
        "start": asdict(requester.booster.start),
        "calibration": asdict(requester.calibration),
        "threshold": requester.threshold,
    }
    contents = {
        _TENSORS: save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}),
        _TREES: requester.booster.trees.model_to_string().encode(),
        _NUMBERS: (json.dumps(numbers, indent=2) + "\n").encode(),
    }
    for name, content in contents.items():
        with whole_file(folder / name) as draft:
            draft.write_bytes(content)


def load_requester(folder: Path, device: torch.device | str = "cpu") -> Requester:
    try:
        numbers, tensors = json.loads((folder / _NUMBERS).read_bytes()), load_file(folder / _TENSORS)
        trees = lightgbm.Booster(model_str=(folder / _TREES).read_text("utf-8"))
    except (OSError, ValueError, SafetensorError, lightgbm.basic.LightGBMError) as error:
        raise IhcreqError(f"{folder}: is not a whole model ({error}). Copy or train it again.") from error
    if numbers["format_version"] > FORMAT_VERSION:
        raise IhcreqError(f"{folder}: was saved by a newer version. Upgrade ihcreq.")
    mean, scale, axes = (tensors.pop(name).numpy().copy() for name in ("mean", "scale", "axes"))
    kind = member_kind(numbers["kind"], **numbers["kind_settings"])
    networks = nn.ModuleList(kind.build() for _ in range(numbers["members"]))
    networks.load_state_dict(tensors)
    return Requester(
        Ensemble(kind, list(networks.to(device).eval())),
        FeatureSpace(FeatureRange(mean, scale, numbers["limit"]), axes, numbers["residual_limit"]),
        Booster(Platt(**numbers["start"]), trees),
        Platt(**numbers["calibration"]),
        numbers["threshold"],
    )
