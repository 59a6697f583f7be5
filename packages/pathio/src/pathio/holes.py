"""Telling chunks that were never copied from empty ones, which Zarr, N5 and HDF5 also leave out and read as blank."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Index = tuple[int, ...]
Face = tuple[slice, slice, slice]
Read = Callable[[Sequence[int], Face], NDArray[Any]]
_MOST_FACES = 256
"""Each costs a chunk's decoding, and a stitched volume has thousands beside its padding."""
_RIM_SHARE = 0.1
_RUN_VOXELS, _LEAST_CONTRAST = 8, 0.15
_SPARSE_SHARE = 0.05
"""Of a face. Tissue fills no more than a part of it once the background has been subtracted."""
_TAPER_VOXELS = 8
_CHANCE_VOXELS = 4000
"""Sparse tissue of this cross-section may end at the faces of chunks by chance."""


@dataclass(frozen=True)
class Stored:
    """The chunks that an array has."""

    shape: Index
    side: Index
    indices: frozenset[Index]

    @classmethod
    def of_files(cls, files: Iterable[str], shape: Index, side: Index, step: int = 1) -> "Stored":
        """With a `step` of -1, a file's path lists the last axis first."""
        numbers = (re.findall(r"\d+", name) for name in files if is_chunk_name(name))
        return cls(shape, side, frozenset(tuple(map(int, n))[::step] for n in numbers if len(n) == len(shape)))

    @property
    def counts(self) -> list[int]:
        return [-(-size // side) for size, side in zip(self.shape, self.side, strict=True)]

    def edges(self) -> Iterator[tuple[Index, int, Index]]:
        """Each chunk that has a missing neighbour, the axis along which that lies, and the neighbour."""
        counts = self.counts
        inside = sorted(index for index in self.indices if all(map(int.__lt__, index, counts)))
        for index in inside if len(inside) < math.prod(counts) else ():
            for axis, step in product(range(len(index)), (-1, 1)):
                beside = (*index[:axis], index[axis] + step, *index[axis + 1 :])
                if 0 <= beside[axis] < counts[axis] and beside not in self.indices:
                    yield index, axis, beside

    def span(self, index: Index, axis: int) -> range:
        return range(self.shape[axis])[index[axis] * self.side[axis] :][: self.side[axis]]


def files_under(folder: Path) -> Iterator[str]:
    for place, _, files in os.walk(folder, followlinks=True):
        inside = Path(place).relative_to(folder).as_posix()
        yield from (f"{inside}/{name}".removeprefix("./") for name in files)


def is_chunk_name(name: str) -> bool:
    return bool(re.fullmatch(r"c?[\d./]*\d", name))


def hole_finder(stored: Callable[[int], Stored | None], read: Read) -> Callable[[Sequence[int]], str | None]:
    """For a volume, in which whatever is not zero was imaged."""

    def find(channels: Sequence[int]) -> str | None:
        known = {channel: chunks for channel in channels if (chunks := stored(channel))}
        return find_hole(known, read, lambda face: np.nan_to_num(face) != 0, _SPARSE_SHARE)

    return find


def find_hole(
    channels: Mapping[int, Stored], read: Read, is_content: Callable[[Any], Any], least_share: float = 0.5
) -> str | None:
    """Where the image breaks off exactly at a missing chunk, in words. Padding begins anywhere, so it does not.

    It breaks off at a face that is mostly content, or at enough faces that have `least_share` of it without a taper.
    """
    empty = [channel for channel, stored in channels.items() if not stored.indices]
    if 0 < len(empty) < len(channels):
        return f"channel {empty[0]} has no data"

    def face(channel: int, spans: Sequence[range], axis: int, at: int) -> NDArray[Any]:
        z, y, x = (slice(at, at + 1) if i == axis else slice(span.start, span.stop) for i, span in enumerate(spans))
        return read([channel], (z, y, x))

    def share(voxels: NDArray[Any]) -> float:
        return float(np.mean(is_content(voxels)))

    faces, cut_voxels = list(dict.fromkeys(_faces(channels))), 0.0
    for channel, spans, axis, outwards, is_rim in faces[:: math.ceil(len(faces) / _MOST_FACES) or 1]:
        at = spans[axis][-1 if outwards > 0 else 0]
        inside = int(np.clip(at - outwards * _TAPER_VOXELS, 0, channels[channel].shape[axis] - 1))
        # An empty plane before the tissue is usual, and a copy that stops loses what comes after.
        may_be_sparse = outwards > 0 or channels[channel].side[axis] > 1
        outer = face(channel, spans, axis, at)
        if is_rim and not _shows_tissue(outer):
            continue
        found = share(outer)
        if may_be_sparse and least_share < found <= 0.5 and 2 * found > share(face(channel, spans, axis, inside)):
            cut_voxels += found * math.prod(map(len, spans)) / len(spans[axis])
        if found > 0.5 or cut_voxels > _CHANCE_VOXELS:
            return f"channel {channel} breaks off at {'zyx'[axis]} = {at}, where a chunk is missing"
    return None


def _faces(channels: Mapping[int, Stored]) -> Iterator[tuple[int, tuple[range, ...], int, int, bool]]:
    """The channel, the extent of what has a missing neighbour, that one's axis and direction, and `_is_rim`."""
    for channel, stored in channels.items():
        layers = [{index[axis] for index in stored.indices} for axis in range(3)]
        for index, axis, beside in stored.edges():
            # Between chunks of one plane, any tissue ends at a face. So there only whole planes are judged.
            thin = stored.side[axis] == 1
            if not (thin and beside[axis] in layers[axis]):
                spans = (range(stored.shape[i]) if thin and i != axis else stored.span(index, i) for i in range(3))
                yield channel, tuple(spans), axis, beside[axis] - index[axis], _is_rim(channels, axis, beside)


def _is_rim(channels: Mapping[int, Stored], axis: int, missing: Index) -> bool:
    """A thin outermost chunk that every channel lacks. Padding begins at its face often enough by chance,
    and where only medium ends there, no result could tell padding from a loss.
    """
    first = next(iter(channels.values()))
    span, size = first.span(missing, axis), first.shape[axis]
    outermost = span.start == 0 or span.stop == size
    return outermost and len(span) <= _RIM_SHARE * size and not any(missing in s.indices for s in channels.values())


def _shows_tissue(face: NDArray[Any]) -> bool:
    """Medium is noise on an even level, which averages out. Tissue varies from one run of voxels to the next."""
    line = np.nan_to_num(face.astype(np.float32)).ravel()
    line = line[line != 0]
    runs = line[: len(line) // _RUN_VOXELS * _RUN_VOXELS].reshape(-1, _RUN_VOXELS).mean(1)
    return len(runs) > 1 and bool(runs.std() > max(_LEAST_CONTRAST * runs.mean(), np.abs(np.diff(line)).mean()))
