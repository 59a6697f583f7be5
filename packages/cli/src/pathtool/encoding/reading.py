"""Reading options as text, the same on the command line and in a table's columns."""

import re
from dataclasses import asdict

from pathio import ReadOptions
from pathtool.errors import UsageError

READ_COLUMNS = ("voxel_um", "nuclear", "cytoplasm", "depth_axis")


def parse_reading(
    voxel_um: str | None, nuclear: str | None, cytoplasm: str | None, depth_axis: str | None
) -> ReadOptions:
    axes = {"0": 0, "1": 1, "2": 2, "z": 0, "y": 1, "x": 2}
    if depth_axis and depth_axis.lower() not in axes:
        raise UsageError(f"The depth axis must be 0, 1, 2, z, y or x, not {depth_axis}.")
    voxel = None
    if voxel_um:
        try:
            z, y, x = map(float, _sizes(voxel_um))
        except ValueError:
            z = y = x = 0
        if not all(0 < size < float("inf") for size in (z, y, x)):
            raise UsageError(f"The voxel size must be three sizes above 0, such as 1,0.9,0.9, not {voxel_um}.")
        voxel = (z, y, x)
    return ReadOptions(voxel, nuclear or None, cytoplasm or None, axes[depth_axis.lower()] if depth_axis else None)


def _sizes(text: str) -> list[str]:
    """With decimal commas, the sizes are parted by semicolons or by x."""
    parts = re.split("[;x\u00d7]", text)
    return [part.replace(",", ".") for part in parts] if len(parts) > 1 else text.split(",")


def reading_cells(options: ReadOptions) -> dict[str, str]:
    """The options that are set, as `parse_reading` takes them."""
    return {
        name: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for name, value in asdict(options).items()
        if value is not None
    }


def merge_reading(preferred: ReadOptions, fallback: ReadOptions) -> ReadOptions:
    """The two channels are taken together, so that a choice of one never meets a leftover of the other."""
    channels = fallback if preferred.nuclear is None and preferred.cytoplasm is None else preferred
    axis = fallback.depth_axis if preferred.depth_axis is None else preferred.depth_axis
    return ReadOptions(preferred.voxel_um or fallback.voxel_um, channels.nuclear, channels.cytoplasm, axis)
