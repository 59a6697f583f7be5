"""Any volume streamed, block by block, to a pyramidal OME-Zarr 0.5 image."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from pathio.chunks import Slices, overlaps
from pathio.export.ome_zarr import CHUNK, Description, create_level
from pathio.volume.record import Region, Volume

BLOCK_BYTES = 128 << 20
"""The most read at once, unless a single plane or chunk of the source is larger."""
_COARSEST_PX = 256


def convert_volume(volume: Volume, path: str | Path, advance: Callable[[float], None] = lambda share: None) -> None:
    """The path must not exist, or be empty. `advance` is told each share of the work as it is done."""
    volume = volume.at(None)
    group, steps = zarr.open_group(path, mode="w-"), _pyramid(volume)
    count, dtype = len(volume.channels), volume.dtype.newbyteorder("=")
    shapes = [tuple(-(-size // step) for size, step in zip(volume.shape, level, strict=True)) for level in steps]
    total = count * sum(map(math.prod, shapes))
    together = count if volume.rgb else 1  # Colours are stored interleaved.
    chunk, block = _blocks(volume, together * dtype.itemsize)
    arrays = [create_level(group, i, (count, *shape), dtype, CHUNK if i else chunk) for i, shape in enumerate(shapes)]
    lows, highs = np.zeros(count), np.zeros(count)
    for region in _regions(shapes[0], block):
        for first in range(0, count, together):
            channels = slice(first, first + together)
            voxels = volume.read(range(count)[channels], (region[0], region[1], region[2]))
            arrays[0][channels, *region] = voxels
            finite = voxels if dtype.kind != "f" else np.nan_to_num(voxels, posinf=0, neginf=0)
            lows[channels] = np.minimum(lows[channels], finite.min((1, 2, 3)))
            highs[channels] = np.maximum(highs[channels], finite.max((1, 2, 3)))
            advance(voxels.size / total)
    for level in range(1, len(arrays)):
        factors = [now // before for now, before in zip(steps[level], steps[level - 1], strict=True)]
        for region in _regions(shapes[level], CHUNK):
            finer = [slice(part.start * f, part.stop * f) for part, f in zip(region, factors, strict=True)]
            for channel in range(count):
                voxels = _averaged(np.asarray(arrays[level - 1][channel, *finer]), factors)
                arrays[level][channel, *region] = voxels
                advance(voxels.size / total)
    Description(volume.voxel_um, volume.channels, list(zip(lows, highs, strict=True)), steps).write(group)


def with_depth_first(volume: Volume, axis: int) -> Volume:
    """The same voxels, with that axis as z."""
    volume = volume.at(None)
    order = (axis, *(other for other in range(3) if other != axis))

    def turned(sizes: Sequence[Any]) -> Any:
        return tuple(sizes[i] for i in order)

    def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
        z, y, x = (region[order.index(i)] for i in range(3))
        return np.moveaxis(volume.reader(channels, (z, y, x)), axis + 1, 1)

    voxel_um = turned(volume.voxel_um) if volume.voxel_um else None
    shape, chunks = turned(volume.shape), turned(volume.chunks)
    return replace(volume, shape=shape, chunks=chunks, voxel_um=voxel_um, reader=read, time_points=1, at_time=None)


def _pyramid(volume: Volume) -> list[tuple[int, ...]]:
    """Each level's step along z, y and x. Thick slices are merged only once the pixels have caught up."""
    steps = [(1, 1, 1)]
    z_um, *across_um = volume.voxel_um or (math.inf, 1, 1)
    while max(volume.shape[1:]) > (_COARSEST_PX if len(steps) > 1 else 1) * steps[-1][1]:
        z, across, _ = steps[-1]
        merge = z * z_um < 1.5 * across * min(across_um) and z < volume.shape[0]
        steps.append((z * 2 if merge else z, across * 2, across * 2))
    return list(steps)


def _blocks(volume: Volume, voxel_bytes: int) -> tuple[list[int], list[int]]:
    """The chunk to write and the block to read: whole chunks of the one, that cover a chunk of the source."""
    chunk = list(CHUNK)

    def block() -> list[int]:
        sides = zip(volume.chunks, chunk, volume.shape, strict=True)
        return [min(-(-stored // side) * side, size) for stored, side, size in sides]

    # A source of whole planes, along any axis, gets chunks that are thinner along that axis.
    thin = int(np.argmin(np.divide(volume.chunks, volume.shape)))
    while math.prod(block()) * voxel_bytes > BLOCK_BYTES and chunk[thin] > volume.chunks[thin]:
        chunk[thin] //= 2
    sides = block()
    for axis in (2, 1):
        sides[axis] = min(volume.shape[axis], sides[axis] * max(1, BLOCK_BYTES // (math.prod(sides) * voxel_bytes)))
    return chunk, sides


def _regions(shape: Sequence[int], block: Sequence[int]) -> list[Slices]:
    return [region for _, _, region in overlaps([range(size) for size in shape], block)]


def _averaged(voxels: NDArray[Any], factors: Sequence[int]) -> NDArray[Any]:
    """An odd last row stands alone."""
    odd = [(0, -size % factor) for size, factor in zip(voxels.shape, factors, strict=True)]
    even = np.pad(voxels, odd, "edge") if any(after for _, after in odd) else voxels
    total = np.zeros([size // factor for size, factor in zip(even.shape, factors, strict=True)], np.float32)
    for corner in np.ndindex(*factors):
        total += even[tuple(slice(at, None, factor) for at, factor in zip(corner, factors, strict=True))]
    total /= math.prod(factors)
    return (total if voxels.dtype.kind == "f" else total.round()).astype(voxels.dtype)
