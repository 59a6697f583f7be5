"""Telling chunks that were never copied from empty ones, which Zarr, N5 and HDF5 also leave out and read as blank."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Index = tuple[int, ...]
Face = tuple[slice, slice, slice]
_MOST_FACES = 256
"""Each costs a chunk's decoding, and a stitched volume has thousands beside its padding."""
_RIM_SHARE = 0.1


@dataclass(frozen=True)
class Stored:
    """The chunks that an array has."""

    shape: Index
    side: Index
    indices: frozenset[Index]

    @classmethod
    def of_files(cls, folder: Path, shape: Index, side: Index, step: int = 1) -> "Stored":
        """With a `step` of -1, a file's path lists the last axis first."""
        walk = os.walk(folder, followlinks=True)
        names = (f"{place}/{name}".removeprefix(str(folder)) for place, _, files in walk for name in files)
        numbers = (re.findall(r"\d+", name) for name in names if re.fullmatch(r"[c\d./\\]+", name))
        return cls(shape, side, frozenset(tuple(map(int, n))[::step] for n in numbers if len(n) == len(shape)))

    def edges(self) -> Iterator[tuple[Index, int, Index]]:
        """Each chunk that has a missing neighbour, the axis along which that lies, and the neighbour."""
        counts = [-(-size // side) for size, side in zip(self.shape, self.side, strict=True)]
        inside = sorted(index for index in self.indices if all(map(int.__lt__, index, counts)))
        for index in inside if len(inside) < math.prod(counts) else ():
            for axis, step in product(range(len(index)), (-1, 1)):
                beside = (*index[:axis], index[axis] + step, *index[axis + 1 :])
                if 0 <= beside[axis] < counts[axis] and beside not in self.indices:
                    yield index, axis, beside

    def span(self, index: Index, axis: int) -> range:
        return range(self.shape[axis])[index[axis] * self.side[axis] :][: self.side[axis]]


def find_hole(
    channels: Mapping[int, Stored], read: Callable[[list[int], Face], NDArray[Any]], is_content: Callable[[Any], Any]
) -> str | None:
    """Where the image breaks off exactly at a missing chunk, in words. Padding begins anywhere, so it does not."""
    empty = [channel for channel, stored in channels.items() if not stored.indices]
    if 0 < len(empty) < len(channels):
        return f"channel {empty[0]} has no data"
    edges = [
        (channel, index, axis, beside)
        for channel, stored in channels.items()
        for index, axis, beside in stored.edges()
        if not _is_rim(channels, axis, beside)
    ]
    for channel, index, axis, beside in edges[:: math.ceil(len(edges) / _MOST_FACES) or 1]:
        spans = [channels[channel].span(index, other) for other in range(3)]
        spans[axis] = spans[axis][-1:] if beside > index else spans[axis][:1]
        z, y, x = (slice(span.start, span.stop) for span in spans)
        if np.mean(is_content(read([channel], (z, y, x)))) > 0.5:
            return f"channel {channel} breaks off at {'zyx'[axis]} = {spans[axis].start}, where a chunk is missing"
    return None


def _is_rim(channels: Mapping[int, Stored], axis: int, missing: Index) -> bool:
    """A thin outermost chunk that every channel lacks. Padding begins at its face often enough by chance."""
    first = next(iter(channels.values()))
    span, size = first.span(missing, axis), first.shape[axis]
    outermost = span.start == 0 or span.stop == size
    return outermost and len(span) <= _RIM_SHARE * size and not any(missing in s.indices for s in channels.values())
