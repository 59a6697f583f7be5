"""A network and its optimiser between epochs, as safetensors."""

from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mil3d import whole_file


def save_checkpoint(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer | None, epochs: int) -> None:
    """A finished network needs no optimiser, which is two thirds of the file."""
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items() if optimiser else ():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    tensors["epochs/done"] = torch.tensor(epochs)
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as draft:
        draft.write_bytes(save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def restore_checkpoint(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Returns how many epochs are done: none if there is no checkpoint."""
    if not path.exists():
        return 0
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        group, name = key.split("/")
        groups[group][name] = value
    network.load_state_dict(groups.pop("network"))
    done, parameters = int(groups.pop("epochs")["done"]), list(network.parameters())
    # Fused Adam needs each moment laid out in memory as its parameter is.
    state = {
        int(index): {n: torch.empty_like(parameters[int(index)]).copy_(v) if v.ndim else v for n, v in saved.items()}
        for index, saved in groups.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return done
