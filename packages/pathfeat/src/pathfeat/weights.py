"""An encoder's network with its weights, from the hub or a file, loaded strictly."""

import copy
import hashlib
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from pathfeat import transformers_layout
from pathfeat.errors import PathfeatError
from pathfeat.hub import fetch
from pathfeat.spec import EncoderSpec

# Tables that older Swin checkpoints store and timm now computes.
_DERIVED = ("relative_position_index", "attn_mask")
_USUAL_FILES = ("model.safetensors", "pytorch_model.bin")


def load_network(spec: EncoderSpec, file: Path | None) -> nn.Module:
    """The network in evaluation mode. Every weight comes from the file: none stays random."""
    if isinstance(spec.architecture, nn.Module):
        return copy.deepcopy(spec.architecture).cpu().float().eval().requires_grad_(False)
    import timm  # Importing it takes seconds.

    assert file is not None
    if not timm.is_model(spec.architecture):
        raise PathfeatError(f"{spec.name} is a {spec.architecture}, which this version of timm lacks. Upgrade timm.")
    network: Any = timm.create_model(spec.architecture, pretrained=False, **{**spec.arguments, "num_classes": 0})
    for name in spec.removed:
        setattr(network, name, nn.Identity())
    heads = network.pretrained_cfg["classifier"]
    dropped = tuple(f"{name}." for name in (*spec.removed, *([heads] if isinstance(heads, str) else heads)))
    state = _read(file)
    if "layers.0.downsample.reduction.weight" in state:  # Swin as first published, CTransPath among them.
        state = timm.models.swin_transformer.checkpoint_filter_fn(state, network)
    wanted = network.state_dict()
    try:
        if transformers_layout.MARK in state and "pos_embed" in wanted:
            state = transformers_layout.for_timm(state, network.patch_embed.grid_size[0])
        state = {k: v for k, v in state.items() if k in wanted or not (k.startswith(dropped) or k.endswith(_DERIVED))}
        network.load_state_dict(state, strict=True)
    except (KeyError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise PathfeatError(f"{file}: does not hold {spec.name}'s weights ({cause} ...). Check `weights`.") from error
    assert isinstance(network, nn.Module)
    return network.eval().requires_grad_(False)


def weights_hash(network: nn.Module) -> str:
    """SHA-256 of the weights in use, whatever kind of file they came from."""
    digest = hashlib.sha256()
    for name, tensor in sorted(network.state_dict().items()):
        if tensor.is_floating_point():
            digest.update(name.encode())
            digest.update(tensor.cpu().float().contiguous().numpy().data)
    return digest.hexdigest()


def download(spec: EncoderSpec) -> Path:
    """The published weights, from the hub or its cache."""
    if spec.hub_id is None:
        raise PathfeatError(f"{spec.name} has no published weights. Give a file with `weights={spec.name}=FILE`.")
    return fetch(spec.hub_id, (spec.hub_file,) if spec.hub_file else _USUAL_FILES, spec.name)


def _read(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        stored = torch.load(file, map_location="cpu", weights_only=True)
        return dict(stored.get("model", stored.get("state_dict", stored)))
    except Exception as error:  # Unpickling a damaged file can raise anything.
        raise PathfeatError(
            f"{file}: cannot be read as weights ({type(error).__name__}). "
            "Give a .safetensors file, or a PyTorch file that holds only tensors."
        ) from error
