"""Planes across any axis of a chunked volume, each chunk decoded once, in bounded memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.parallel import in_order, thread_pool
from pathio.volume.record import Volume

BLOCK_BYTES = 32 << 20
"""The most that a thread reads at once of a slab too large for memory, unless a single chunk is larger."""
MEMORY_BYTES = 256 << 20
"""For each thread. A larger slab waits in a temporary file."""
SLAB_BYTES = 8 << 30
"""Chunks so deep that a slab would be larger are decoded more than once."""

Result = TypeVar("Result")
Tile = tuple[slice, slice]
Fetch = Callable[[int], NDArray[Any]]
"""From a plane's position among those read, to its part of one block."""


def read_planes(
    volume: Volume, channels: Sequence[int], axis: int, indices: Iterable[int]
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield (index, (channels, rows, columns)) in rising order."""
    return Planes(volume, channels, axis).map(lambda index, plane: (index, plane), indices)


@dataclass(frozen=True)
class Planes:
    volume: Volume
    channels: Sequence[int]
    axis: int

    def map(
        self, work: Callable[[int, NDArray[Any]], Result], indices: Iterable[int], threads: int = 1
    ) -> Iterator[Result]:
        """`work(index, plane)` in rising order. The next slab is read while one is worked on."""

        def one(plane: tuple[int, Callable[[], NDArray[Any]]]) -> Result:
            return work(plane[0], plane[1]())

        # The readers stop first, which releases any worker that waits for one.
        with thread_pool(threads) as workers, thread_pool(threads) as readers:
            room = threads * MEMORY_BYTES
            planes = (plane for slab in self._slabs(indices) for plane in self._start(slab, readers, room))
            yield from in_order(workers, one, planes, ahead=3 * threads - 2)

    def _start(self, slab: list[int], readers: Executor, room: int) -> list[tuple[int, Callable[[], NDArray[Any]]]]:
        """Begin to read a slab. Each plane is the function that waits for it."""
        # A reader holds every chunk that it touches, however few of their planes are wanted.
        depth = self.volume.chunks[self.axis]
        tiles = [(slice(None), slice(None))] if depth * self._plane_bytes <= room else self._tiles(depth)
        spool = _Spool(self.volume) if len(slab) * self._plane_bytes > room else None
        blocks = [readers.submit(self._read_block, slab, tile, spool) for tile in tiles]

        def plane(position: int) -> NDArray[Any]:
            if len(blocks) == 1:
                return blocks[0].result()(position)
            joined = np.empty((len(self.channels), *self._across(self.volume.shape)), self.volume.dtype)
            for tile, block in zip(tiles, blocks, strict=True):
                joined[:, *tile] = block.result()(position)
            return joined

        return [(index, partial(plane, position)) for position, index in enumerate(slab)]

    @property
    def _plane_bytes(self) -> int:
        rows, columns = self._across(self.volume.shape)
        return len(self.channels) * rows * columns * self.volume.dtype.itemsize

    def _across(self, sizes: Sequence[int]) -> list[int]:
        return [size for i, size in enumerate(sizes) if i != self.axis]

    def _slabs(self, indices: Iterable[int]) -> Iterator[list[int]]:
        depth, deepest = self.volume.chunks[self.axis], max(1, SLAB_BYTES // self._plane_bytes)
        return (list(slab) for _, slab in groupby(sorted(set(indices)), lambda i: (i // depth, i % depth // deepest)))

    def _tiles(self, depth: int) -> list[Tile]:
        """Chunk-aligned rectangles that cover a plane."""
        (rows, columns), (chunk_rows, chunk_columns) = map(self._across, (self.volume.shape, self.volume.chunks))
        pixels = BLOCK_BYTES // (len(self.channels) * depth * self.volume.dtype.itemsize)
        width = max(1, pixels // (chunk_rows * chunk_columns)) * chunk_columns
        height = max(1, pixels // (chunk_rows * min(width, columns))) * chunk_rows
        corners = product(range(0, rows, height), range(0, columns, width))
        return [(slice(y, y + height), slice(x, x + width)) for y, x in corners]

    def _read_block(self, slab: list[int], tile: Tile, spool: "_Spool | None") -> Fetch:
        region = list(tile)
        region.insert(self.axis, slice(slab[0], slab[-1] + 1))
        z, y, x = region
        block = np.moveaxis(self.volume.read(self.channels, (z, y, x)), self.axis + 1, 0)
        if len(block) > len(slab):
            block = block[np.subtract(slab, slab[0])]
        return spool.keep(block) if spool else block.__getitem__


class _Spool:
    """A temporary file of blocks, which lasts for as long as any can be fetched."""

    def __init__(self, volume: Volume) -> None:
        self._volume, self._lock = volume, threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, block: NDArray[Any]) -> Fetch:
        shape, dtype = block.shape[1:], block.dtype
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                for piece in block:
                    for channel in piece:
                        self._file.write(np.ascontiguousarray(channel).data)
                self._file.flush()
        except OSError as error:
            raise PathioError(
                f"{self._volume.path}: no room to unpack it in {tempfile.gettempdir()} ({error.strerror}). "
                f"Set TMPDIR to a folder with {2 * SLAB_BYTES >> 30} GB free."
            ) from error

        def fetch(position: int) -> NDArray[Any]:
            piece = np.empty(shape, dtype)
            with self._lock:
                self._file.seek(start + position * piece.nbytes)
                self._file.readinto(piece.data)
            return piece

        return fetch
