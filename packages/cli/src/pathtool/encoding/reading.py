"""Reading options as text, the same on the command line and in a table's columns."""

import re
from contextlib import suppress
from dataclasses import astuple, replace

from pathio import Biopsy, PathioError, ReadOptions
from pathtool.errors import UsageError
from pathtool.tables.row import Row

READ_COLUMNS = ("voxel_um", "nuclear", "cytoplasm", "depth_axis", "time_point")
"""In the order of `ReadOptions`. A column called `time` says when a row was graded."""


def parse_reading(
    voxel_um: str | None, nuclear: str | None, cytoplasm: str | None, depth_axis: str | None, time: str | None = None
) -> ReadOptions:
    axes = {"0": 0, "1": 1, "2": 2, "z": 0, "y": 1, "x": 2}
    if depth_axis and depth_axis.lower() not in axes:
        raise UsageError(f"The depth axis must be 0, 1, 2, z, y or x, not {depth_axis}.")
    if time and not time.isdecimal():
        raise UsageError(f"The time point must be a whole number, counting from 0, not {time}.")
    voxel = None
    if voxel_um:
        try:
            z, y, x = map(float, _sizes(voxel_um))
        except ValueError:
            z = y = x = 0
        if not all(0 < size < float("inf") for size in (z, y, x)):
            raise UsageError(f"The voxel size must be three sizes above 0, such as 1,0.9,0.9, not {voxel_um}.")
        voxel = (z, y, x)
    axis = axes[depth_axis.lower()] if depth_axis else None
    return ReadOptions(voxel, nuclear or None, cytoplasm or None, axis, int(time) if time else None)


def reading_in(row: Row, given: ReadOptions) -> ReadOptions | None:
    """The row's options, and where it has none those `given`. None if it has complained of them."""
    try:
        # A column of indices with blanks in it is often saved as 1.0.
        cells = (re.sub(r"^(\d+)[.,]0$", r"\1", row.text(column)) for column in READ_COLUMNS)
        return merge_reading(parse_reading(*cells), given)
    except UsageError as error:
        row.complain(str(error))
        return None


def _sizes(text: str) -> list[str]:
    """With decimal commas, the sizes are parted by semicolons or by x."""
    parts = re.split("[;x\u00d7]", text)
    return [part.replace(",", ".") for part in parts] if len(parts) > 1 else text.split(",")


def reading_cells(options: ReadOptions) -> dict[str, str]:
    """The options that are set, as `parse_reading` takes them."""
    return {
        name: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for name, value in zip(READ_COLUMNS, astuple(options), strict=True)
        if value is not None
    }


def merge_reading(preferred: ReadOptions, fallback: ReadOptions) -> ReadOptions:
    """The two channels are taken together, so that a choice of one never meets a leftover of the other."""
    channels = fallback if preferred.nuclear is None and preferred.cytoplasm is None else preferred
    axis = fallback.depth_axis if preferred.depth_axis is None else preferred.depth_axis
    time = fallback.time if preferred.time is None else preferred.time
    return ReadOptions(preferred.voxel_um or fallback.voxel_um, channels.nuclear, channels.cytoplasm, axis, time)


def needed_options(biopsy: Biopsy) -> ReadOptions:
    """Only the options that the file itself would get wrong."""
    options = biopsy.options
    for names in (["voxel_um"], ["nuclear", "cytoplasm"], ["depth_axis"]):
        fewer = replace(options, **dict.fromkeys(names))
        with suppress(PathioError):
            if Biopsy(biopsy.volume, fewer).settings() == biopsy.settings():
                options = fewer
    return options
