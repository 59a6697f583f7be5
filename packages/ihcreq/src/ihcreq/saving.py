"""A `Requester` as safetensors and JSON, and a booster as LightGBM's text. Nothing in them is run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ihcreq.booster import Booster
from ihcreq.ensemble import Ensemble, Inherited
from ihcreq.errors import IhcreqError
from ihcreq.feature_space import FeatureSpace
from ihcreq.members.kinds import member_kind
from ihcreq.operating import HeldOutScores
from ihcreq.pooling import Extent, Pooling
from ihcreq.reference import Reference
from ihcreq.requester import Requester
from mil3d import FeatureRange, whole_file
from mil3d.calibration import Platt

FORMAT_VERSION = 2
"""Format 1 scores a slide by a booster, and holds neither held-out scores nor a reference."""
_TENSORS, _TREES, _NUMBERS = "ensemble.safetensors", "booster.txt", "requester.json"


def save_requester(requester: Requester, folder: str | Path) -> None:
    """Write its files into an existing folder."""
    space, pooling, contents = requester.space, requester.pooling, {}
    numbers, tensors = _ensemble_parts(requester.ensemble)
    numbers |= {
        "limit": space.range.limit,
        "residual_limit": space.residual_limit,
        "calibration": asdict(requester.calibration),
        "threshold": requester.threshold,
    }
    tensors |= {"mean": space.range.mean, "scale": space.range.scale, "axes": space.axes}
    if isinstance(pooling, Booster):
        numbers |= {"format_version": 1, "start": asdict(pooling.start)}
        contents[_TREES] = pooling.trees.model_to_string().encode()
    else:
        numbers |= {
            "format_version": FORMAT_VERSION,
            "shift_limit": space.shift_limit,
            "regions": {"region_limit": space.region_limit, "fewest": space.fewest},
            "extent": {"usual": pooling.extent.usual, "fewest": pooling.extent.fewest},
            "pooling": {"peak_weight": pooling.peak_weight, "extent_weight": pooling.extent_weight},
        }
        tensors["direction"] = pooling.extent.direction
        tensors |= _prefixed("held_out.", vars(requester.held_out)) | _prefixed("reference.", vars(requester.reference))
    contents[_TENSORS] = save({k: torch.as_tensor(v).cpu().contiguous().clone() for k, v in tensors.items()})
    contents[_NUMBERS] = (json.dumps(numbers, indent=2) + "\n").encode()
    for name, content in contents.items():
        with whole_file(Path(folder) / name) as draft:
            draft.write_bytes(content)


def load_requester(folder: str | Path, device: torch.device | str = "cpu") -> Requester:
    folder = Path(folder)
    try:
        numbers = json.loads((folder / _NUMBERS).read_bytes())
        if numbers["format_version"] > FORMAT_VERSION:
            raise IhcreqError(f"{folder}: was saved by a newer version. Upgrade ihcreq.")
        return _requester(folder, numbers, load_file(folder / _TENSORS), device)
    except IhcreqError:
        raise
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise IhcreqError(f"{folder}: is not a whole model ({error}). Copy or train it again.") from error


def _requester(folder: Path, numbers: Any, tensors: dict[str, Tensor], device: torch.device | str) -> Requester:
    def array(name: str) -> NDArray[Any]:
        return np.array(tensors.pop(name).numpy())

    def arrays(prefix: str) -> dict[str, NDArray[Any]]:
        return {name: np.array(tensor.numpy()) for name, tensor in _taken(prefix, tensors).items()}

    scaling = FeatureRange(array("mean"), array("scale"), numbers["limit"])
    space = FeatureSpace(scaling, array("axes"), numbers["residual_limit"])
    pooling: Pooling | Booster
    if numbers["format_version"] == 1:
        pooling = Booster.from_text(Platt(**numbers["start"]), (folder / _TREES).read_text("utf-8"))
        held_out = reference = None
    else:
        space = replace(space, shift_limit=numbers["shift_limit"], **numbers["regions"])
        pooling = Pooling(Extent(array("direction"), **numbers["extent"]), **numbers["pooling"])
        held_out, reference = HeldOutScores(**arrays("held_out.")), Reference(**arrays("reference."))
    ensemble, calibration = _ensemble(numbers, tensors, device), Platt(**numbers["calibration"])
    return Requester(ensemble, space, pooling, calibration, numbers["threshold"], held_out, reference)


def _ensemble_parts(ensemble: Ensemble) -> tuple[dict[str, Any], dict[str, Any]]:
    numbers = {"kind": ensemble.kind.name, "kind_settings": vars(ensemble.kind), "members": len(ensemble.networks)}
    tensors: dict[str, Any] = dict(nn.ModuleList(ensemble.networks).state_dict())
    if inherited := ensemble.inherited:
        its_numbers, its_tensors = _ensemble_parts(inherited.ensemble)
        numbers["inherited"] = its_numbers | {"weight": inherited.weight}
        tensors |= _prefixed("inherited.", its_tensors | {"gain": inherited.gain, "shift": inherited.shift})
    return numbers, tensors


def _ensemble(numbers: Any, tensors: dict[str, Tensor], device: torch.device | str) -> Ensemble:
    inherited = None
    if its_numbers := numbers.get("inherited"):
        its_tensors = _taken("inherited.", tensors)
        gain, shift = (np.array(its_tensors.pop(name).numpy()) for name in ("gain", "shift"))
        inherited = Inherited(_ensemble(its_numbers, its_tensors, device), gain, shift, its_numbers["weight"])
    kind = member_kind(numbers["kind"], **numbers["kind_settings"])
    networks = nn.ModuleList(kind.build() for _ in range(numbers["members"]))
    networks.load_state_dict(tensors)
    return Ensemble(kind, list(networks.to(device).eval()), inherited)


def _prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: value for name, value in values.items()}


def _taken(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
