"""A volume that is a TIFF stack for each channel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError, decoding
from pathio.volume.record import Region, Volume, channel_names, time_series
from pathio.volume.slice_names import channel_files
from pathio.volume.tiff_stack import open_tiff_stack


def are_channel_stacks(files: Mapping[str, Path]) -> bool:
    """Files that hold several channels each are volumes of their own, whatever their names."""
    for file in files.values():
        try:
            stack = _open(file)
        except PathioError:
            continue  # It is named when the volume is opened.
        return len(stack.channels) == 1
    return False


def open_channel_stacks(path: Path) -> Volume:
    files = channel_files(path)
    stacks = [_open(file) for file in files.values()]
    first = stacks[0]
    for stack in stacks:
        if _layout(stack) != _layout(first):
            raise PathioError(
                f"{path}: {stack.path.name} is {_layout(stack)}, but {first.path.name} is {_layout(first)}. "
                "Export one stack for each channel, all alike."
            )
    if len(first.channels) > 1:
        raise PathioError(f"{path}: each of its stacks has channels of its own. Name one, such as {first.path}.")

    def at(time: int) -> Volume:
        chosen = [stack.at(time) for stack in stacks]

        def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
            return np.concatenate([chosen[channel].read([0], region) for channel in channels])

        # A name inside a file says more than ch0 does.
        names = [tag if one.channels == ("0",) else one.channels[0] for tag, one in zip(files, stacks, strict=True)]
        return replace(
            chosen[0],
            path=path,
            format=f"{first.format} for each channel",
            channels=channel_names(path, names if len(set(names)) == len(names) else list(files), len(files)),
            sources=tuple(source for stack in stacks for source in stack.sources),
            reader=read,
        )

    return time_series(at, first.time_points)


def _open(file: Path) -> Volume:
    with decoding(file):
        return open_tiff_stack(file)


def _layout(stack: Volume) -> str:
    voxel = f"{','.join(f'{size:.4g}' for size in stack.voxel_um)} um" if stack.voxel_um else "no voxel size"
    counts = {"channels": len(stack.channels), "time points": stack.time_points}
    several = "".join(f", {count} {name}" for name, count in counts.items() if count > 1)
    return f"{stack.shape} {stack.dtype.name}{several} with {voxel}"
