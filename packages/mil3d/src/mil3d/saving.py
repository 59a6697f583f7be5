"""A fitted model as one safetensors file: tensors and JSON, and nothing that runs."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from mil3d.errors import Mil3dError
from mil3d.files import whole_file

FORMAT_VERSION = 2


def write_model(path: Path, description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    """Write the file whole or not at all."""
    state = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(description, default=lambda value: value.tolist(), sort_keys=True)
    # One entry, because safetensors writes several in an order that changes from run to run.
    header = {"format_version": FORMAT_VERSION, "description": text, "sha256": _digest(text, state)}
    with whole_file(path) as draft:
        draft.write_bytes(save(state, {"mil3d": json.dumps(header)}))


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["mil3d"])
            state = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise Mil3dError(f"{path}: is not a whole mil3d model ({error}). Copy or train it again.") from error
    if header["format_version"] > FORMAT_VERSION:
        raise Mil3dError(f"{path}: was saved by a newer version. Upgrade mil3d.")
    if header["sha256"] != _digest(header["description"], state):
        raise Mil3dError(f"{path}: is damaged (its checksum is wrong). Copy or train it again.")
    description = json.loads(header["description"])
    if header["format_version"] == 1:
        description |= {"kind": "MILClassifier", "history": {"member": [], "epoch": [], "loss": []}}
    return description, state


def _digest(text: str, state: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for _, tensor in sorted(state.items()):
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
