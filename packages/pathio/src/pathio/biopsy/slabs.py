"""Planes across any axis of a chunked volume, each chunk decoded once, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.volume.record import Volume

BLOCK_BYTES = 128 << 20
"""The most read at once, unless a single chunk is larger."""
MEMORY_BYTES = 256 << 20
"""A larger slab waits in a temporary file."""
SLAB_BYTES = 8 << 30
"""Chunks so deep that a slab would be larger are decoded more than once."""


def read_planes(
    volume: Volume, channels: Sequence[int], axis: int, indices: Iterable[int]
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield (index, (channels, rows, columns)) in rising order."""
    rows, columns = _across(volume.shape, axis)
    plane_bytes = len(channels) * rows * columns * volume.dtype.itemsize
    chunk_depth, deepest = volume.chunks[axis], max(1, SLAB_BYTES // plane_bytes)
    for _, slab in groupby(sorted(set(indices)), lambda i: (i // chunk_depth, i % chunk_depth // deepest)):
        yield from _read_slab(volume, channels, axis, list(slab))


def _across(sizes: Sequence[int], axis: int) -> list[int]:
    return [size for i, size in enumerate(sizes) if i != axis]


def _read_slab(
    volume: Volume, channels: Sequence[int], axis: int, indices: list[int]
) -> Iterator[tuple[int, NDArray[Any]]]:
    depth = slice(indices[0], indices[-1] + 1)

    def read(tile: tuple[slice, slice]) -> list[NDArray[Any]]:
        region = list(tile)
        region.insert(axis, depth)
        z, y, x = region
        block = np.moveaxis(volume.read(channels, (z, y, x)), axis + 1, 0)
        return [block[index - depth.start] for index in indices]

    tiles = _tiles(volume, axis, len(channels) * (depth.stop - depth.start) * volume.dtype.itemsize)
    if len(tiles) == 1:
        yield from zip(indices, read(tiles[0]), strict=True)
        return
    with tempfile.SpooledTemporaryFile(MEMORY_BYTES) as spool:
        starts = []
        for tile in tiles:
            starts.append(spool.tell())
            try:
                for piece in read(tile):
                    spool.write(np.ascontiguousarray(piece, volume.dtype).data)
            except OSError as error:
                raise PathioError(
                    f"{volume.path}: no room to unpack it in {tempfile.gettempdir()} ({error.strerror}). "
                    f"Set TMPDIR to a folder with {SLAB_BYTES >> 30} GB free."
                ) from error
        for position, index in enumerate(indices):
            plane = np.empty((len(channels), *_across(volume.shape, axis)), volume.dtype)
            for start, tile in zip(starts, tiles, strict=True):
                target = plane[:, *tile]
                spool.seek(start + position * target.nbytes)
                target[...] = np.frombuffer(spool.read(target.nbytes), volume.dtype).reshape(target.shape)
            yield index, plane


def _tiles(volume: Volume, axis: int, bytes_a_pixel: int) -> list[tuple[slice, slice]]:
    """Chunk-aligned rectangles that cover a plane."""
    (rows, columns), (chunk_rows, chunk_columns) = _across(volume.shape, axis), _across(volume.chunks, axis)
    pixels = BLOCK_BYTES // bytes_a_pixel
    width = max(1, pixels // (chunk_rows * chunk_columns)) * chunk_columns
    height = max(1, pixels // (chunk_rows * min(width, columns))) * chunk_rows
    corners = product(range(0, rows, height), range(0, columns, width))
    return [(slice(y, y + height), slice(x, x + width)) for y, x in corners]
