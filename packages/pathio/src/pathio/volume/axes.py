"""A chunked array with named axes, in any order, seen as channels and z, y, x."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.holes import Stored
from pathio.volume.record import Region, refuse_time_points

FEW_CHANNELS = 4
"""An unnamed axis longer than this is taken for depth."""


def name_axes(stored: str, shape: Sequence[int]) -> list[str]:
    """Name the axes that a file leaves unnamed (q or i), where only one reading is possible."""
    axes = list(stored)
    unnamed = sorted((i for i, a in enumerate(axes) if a in "qi" and shape[i] > 1), key=lambda i: shape[i])
    if len(unnamed) == 1:
        axes[unnamed[0]] = "c" if "z" in axes else "z"
    elif len(unnamed) == 2 and shape[unnamed[0]] <= FEW_CHANNELS < shape[unnamed[1]]:
        axes[unnamed[0]], axes[unnamed[1]] = "c", "z"
    return axes


class NamedAxes:
    """`array` has a shape, chunks and a dtype, and can be sliced; `axes` has a letter for each of its dimensions."""

    def __init__(self, path: Path, array: Any, axes: Sequence[str]) -> None:
        self._array, self._axes = array, list(axes)
        sizes = dict(zip(axes, array.shape, strict=True))
        refuse_time_points(path, sizes.get("t", 1))
        used = [axis for axis, size in zip(axes, array.shape, strict=True) if size > 1 or axis in "czyx"]
        if len(set(used)) < len(used) or not {"y", "x"} <= set(used) <= set("czyx"):
            named = [f"{axis} {size}" for axis, size in zip(axes, array.shape, strict=True) if size > 1]
            raise PathioError(
                f"{path}: cannot tell channels from depth in its axes {', '.join(named)}. "
                "Save it as OME-Zarr, OME-TIFF or an ImageJ hyperstack with axes c, z, y and x."
            )
        chunks = dict(zip(axes, array.chunks, strict=True))
        self.dtype: np.dtype[Any] = array.dtype
        self.n_channels: int = sizes.get("c", 1)
        self.shape: tuple[int, int, int] = (sizes.get("z", 1), sizes["y"], sizes["x"])
        self.chunks: tuple[int, int, int] = (chunks.get("z", 1), chunks["y"], chunks["x"])

    @property
    def is_colour_plane(self) -> bool:
        return self.shape[0] == 1 and self.n_channels == 3 and self.dtype == np.uint8

    def stored(self, channel: int) -> Stored | None:
        """The channel's chunks along z, y and x, if the array knows which it has."""
        if (whole := getattr(self._array, "stored", None)) is None:
            return None
        sides = dict(zip(self._axes, whole.side, strict=True))
        named = (dict(zip(self._axes, index, strict=True)) for index in whole.indices)
        own = (index for index in named if index.get("c", 0) == channel // sides.get("c", 1))
        indices = frozenset(tuple(index.get(axis, 0) for axis in "zyx") for index in own)
        return Stored(self.shape, tuple(sides.get(axis, 1) for axis in "zyx"), indices)

    def read(self, channels: Sequence[int], region: Region) -> NDArray[Any]:
        # One request for a run of channels decodes a chunk that holds several of them only once.
        first = min(channels)
        wanted = dict(zip("czyx", (slice(first, max(channels) + 1), *region), strict=True))
        block: NDArray[Any] = self._array[tuple(wanted.get(axis, 0) for axis in self._axes)]
        present = [axis for axis in self._axes if axis in wanted]
        for axis in "cz":
            if axis not in present:
                block, present = block[np.newaxis], [axis, *present]
        block = block.transpose([present.index(axis) for axis in "czyx"])
        picked = [channel - first for channel in channels]
        return block if picked == list(range(len(block))) else block[picked]
