"""Where to compute, and at what precision."""

import torch

from pathfeat.errors import PathfeatError

PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16}


def choose_device(name: str = "auto") -> torch.device:
    """`cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for the fastest that is present."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise PathfeatError(f"There is no device {name} here. Give --device auto, {', '.join(present)}.")
    return torch.device(wanted)


def choose_precision(name: str, device: torch.device) -> str:
    """`auto` is half precision on CUDA and full precision elsewhere."""
    if name == "auto":
        return "fp16" if device.type == "cuda" else "fp32"
    if name not in PRECISIONS or (name == "fp16" and device.type == "cpu"):
        raise PathfeatError(f"Precision {name} cannot be used on {device}. Give --precision auto or fp32.")
    return name
