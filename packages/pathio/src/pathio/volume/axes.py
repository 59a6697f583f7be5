"""A chunked array with named axes, in any order, seen as channels and z, y, x."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.holes import Stored
from pathio.volume.record import Region
from pathio.volume.stains import colour_order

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
    """`array` has a shape, a dtype and perhaps chunks, and can be sliced; `axes` has a letter for each dimension.

    `stored` tells which chunks the array has, in a format that may leave some out.
    """

    def __init__(
        self, path: Path, array: Any, axes: Sequence[str], stored: Callable[[], Stored | None] = lambda: None
    ) -> None:
        self._array, self._axes, self._stored, self._time = array, list(axes), cache(stored), 0
        sizes = dict(zip(axes, array.shape, strict=True))
        used = [axis for axis, size in zip(axes, array.shape, strict=True) if size > 1 or axis in "czyx"]
        if len(set(used)) < len(used) or not {"y", "x"} <= set(used) <= set("tczyx"):
            named = [f"{axis} {size}" for axis, size in zip(axes, array.shape, strict=True) if size > 1]
            raise PathioError(
                f"{path}: cannot tell channels from depth in its axes {', '.join(named)}. "
                "Save it as OME-Zarr, OME-TIFF or an ImageJ hyperstack with axes c, z, y and x."
            )
        chunks = dict(zip(axes, getattr(array, "chunks", array.shape), strict=True))
        self.dtype: np.dtype[Any] = array.dtype
        self.time_points: int = sizes.get("t", 1)
        self.n_channels: int = sizes.get("c", 1)
        self.shape: tuple[int, int, int] = (sizes.get("z", 1), sizes["y"], sizes["x"])
        self.chunks: tuple[int, int, int] = (chunks.get("z", 1), chunks["y"], chunks["x"])

    def at(self, time: int) -> Self:
        chosen = copy(self)
        chosen._time = time
        return chosen

    def is_colour_plane(self, names: Sequence[str | None]) -> bool:
        """Three channels of 16 bits are fluorescence, unless they are named as colours."""
        colours = (self.n_channels == 3 and self.dtype == np.uint8) or colour_order(names) is not None
        return self.shape[0] == self.time_points == 1 and colours

    def stored(self, channel: int) -> Stored | None:
        """The channel's chunks along z, y and x, if the array knows which it has."""
        if (whole := self._stored()) is None:
            return None
        sides = dict(zip(self._axes, whole.side, strict=True))
        named = (dict(zip(self._axes, index, strict=True)) for index in whole.indices)
        wanted = (self._time // sides.get("t", 1), channel // sides.get("c", 1))
        own = (index for index in named if (index.get("t", 0), index.get("c", 0)) == wanted)
        indices = frozenset(tuple(index.get(axis, 0) for axis in "zyx") for index in own)
        return Stored(self.shape, tuple(sides.get(axis, 1) for axis in "zyx"), indices)

    def read(self, channels: Sequence[int], region: Region) -> NDArray[Any]:
        # One request for a run of channels decodes a chunk that holds several of them only once.
        first = min(channels)
        wanted = dict(zip("czyx", (slice(first, max(channels) + 1), *region), strict=True))
        block: NDArray[Any] = self._array[tuple(wanted.get(axis, self._time * (axis == "t")) for axis in self._axes)]
        present = [axis for axis in self._axes if axis in wanted]
        for axis in "cz":
            if axis not in present:
                block, present = block[np.newaxis], [axis, *present]
        block = block.transpose([present.index(axis) for axis in "czyx"])
        picked = [channel - first for channel in channels]
        return block if picked == list(range(len(block))) else block[picked]
