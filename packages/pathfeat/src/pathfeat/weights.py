"""An encoder's network with its weights, from the hub or a file, loaded strictly."""

import hashlib
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError
from safetensors.torch import load_file
from torch import Tensor, nn

from pathfeat.catalogue import EncoderSpec
from pathfeat.errors import PathfeatError

# Tables that older Swin checkpoints store and timm now computes.
_DERIVED = ("relative_position_index", "attn_mask")


def load_network(spec: EncoderSpec, file: Path) -> nn.Module:
    """The network in evaluation mode. Every weight comes from the file: none stays random."""
    import timm  # Importing it takes seconds.

    network: Any = timm.create_model(spec.architecture, pretrained=False, num_classes=0, **spec.arguments)
    for name in spec.removed:
        setattr(network, name, nn.Identity())
    heads = network.pretrained_cfg["classifier"]
    dropped = tuple(f"{name}." for name in (*spec.removed, *([heads] if isinstance(heads, str) else heads)))
    state = _read(file)
    if "layers.0.downsample.reduction.weight" in state:  # Swin as first published, CTransPath among them.
        state = timm.models.swin_transformer.checkpoint_filter_fn(state, network)
    wanted = network.state_dict()
    state = {k: v for k, v in state.items() if k in wanted or not (k.startswith(dropped) or k.endswith(_DERIVED))}
    try:
        network.load_state_dict(state, strict=True)
    except RuntimeError as error:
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
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def download(spec: EncoderSpec) -> Path:
    """The published weights, from the hub or its cache."""
    remedy = f"Give a local copy with `weights={spec.name}=FILE`."
    if spec.hub_id is None:
        raise PathfeatError(f"{spec.name} has no published weights. {remedy}")
    try:
        # Asking the cache first keeps a run with cached weights off the network altogether.
        return Path(huggingface_hub.hf_hub_download(spec.hub_id, spec.hub_file, local_files_only=True))
    except LocalEntryNotFoundError:
        pass
    try:
        return Path(huggingface_hub.hf_hub_download(spec.hub_id, spec.hub_file))
    except GatedRepoError as error:
        raise PathfeatError(
            f"The weights of {spec.name} could not be downloaded: they are gated. Ask for access at "
            f"huggingface.co/{spec.hub_id}, then set HF_TOKEN to a token of that account. {remedy}"
        ) from error
    except Exception as error:  # The HTTP client's errors share no base class with the hub's.
        raise PathfeatError(
            f"The weights of {spec.name} could not be downloaded from huggingface.co/{spec.hub_id} "
            f"({type(error).__name__}). Check the connection, HF_HUB_OFFLINE and, for a gated model, HF_TOKEN. "
            f"Without a connection, fetch {spec.hub_file} elsewhere. {remedy}"
        ) from error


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
