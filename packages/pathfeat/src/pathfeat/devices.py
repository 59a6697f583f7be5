"""Where to compute, and at what precision."""

from importlib.util import find_spec

import torch

from pathfeat.engines.compiled import has_bf16
from pathfeat.errors import PathfeatError


def choose_device(name: str = "auto") -> torch.device:
    """`cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for the fastest that is present."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise PathfeatError(f"There is no device {name} here. Give `device=auto`, {', '.join(present)}.")
    return torch.device(wanted)


def choose_devices(name: str = "auto", precision: str = "auto") -> list[torch.device]:
    """The devices that encode: every visible GPU, unless one is named. Only the CPU has int8."""
    first = choose_device("cpu" if (name, precision) == ("auto", "int8") else name)
    every_gpu = first.type == "cuda" and name in ("auto", "cuda")
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())] if every_gpu else [first]


def choose_precision(name: str, device: torch.device, takes_bf16: bool = False) -> str:
    """`auto` is fp16 on CUDA, bf16 on a CPU that has it if the encoder takes it, and otherwise full precision."""
    if name == "bf16" or (name == "auto" and takes_bf16):
        if device.type == "cpu" and find_spec("openvino") and has_bf16():
            return "bf16"
        if name == "bf16":
            raise PathfeatError("bf16 needs `device=cpu`, and a CPU that has it. Leave out `precision`.")
    if name == "auto":
        return "fp16" if device.type == "cuda" else "fp32"
    if name not in ("fp32", "int8" if device.type == "cpu" else "fp16"):
        raise PathfeatError(f"Precision {name} cannot be used on {device}. fp16 needs a GPU, and int8 `device=cpu`.")
    return name
