"""A tiled TIFF's own tiles, decoded directly: several times faster than OpenSlide, and without its locks."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from pathio.chunks import overlaps
from pathio.jpeg import JPEG, decode_jpeg_tile
from pathio.slide.record import RGB

Pair = tuple[int, int]
_CACHE_BYTES = 64 << 20
"""Neighbouring reads share the tiles on their border."""
_LOSSLESS = (1, 5, 8, 32946)


class OwnTiles:
    """Reads what `plain(level, corner, size)` does, all in the level's own pixels.

    A level is read directly only once one of its tiles has come out identical both ways. Other levels, and
    regions with a missing or damaged tile, are left to `plain`.
    """

    def __init__(
        self, path: Path, shapes: Sequence[Pair], downsamples: Sequence[float], plain: Callable[[int, Pair, Pair], RGB]
    ) -> None:
        self._tiff, self._plain, self._downsamples = tifffile.TiffFile(path), plain, downsamples
        tiled = [page for page in self._tiff.pages if isinstance(page, tifffile.TiffPage) and page.is_tiled]
        self._pages: list[Any] = [[page for page in tiled if page.shape == (*shape, 3)] for shape in shapes]
        self._file_lock, self._proof_lock = threading.Lock(), threading.Lock()
        self._proven: dict[int, bool] = {}
        tile_bytes = max((page.tilelength * page.tilewidth * 3 for page in tiled), default=1)
        self._tile = lru_cache(max(1, _CACHE_BYTES // tile_bytes))(self._decode)

    def read(self, level: int, corner: Pair, size: Pair) -> RGB:
        rgb = self._assemble(level, corner, size) if self.is_proven(level) else None
        return self._plain(level, corner, size) if rgb is None else rgb

    def is_proven(self, level: int) -> bool:
        with self._proof_lock:
            if level not in self._proven:
                self._proven[level] = self._prove(level)
            return self._proven[level]

    def page(self, level: int) -> Any:
        """The level's page, if just one of three colours has its shape."""
        return self._pages[level][0] if len(self._pages[level]) == 1 else None

    def close(self) -> None:
        self._tile.cache_clear()
        self._tiff.close()

    def _prove(self, level: int) -> bool:
        if (page := self.page(level)) is None or page.dtype != np.uint8 or page.compression not in (JPEG, *_LOSSLESS):
            return False
        # The tile with most detail, among those at which OpenSlide can be pointed exactly.
        corners = np.indices(page.chunked[:2]).reshape(2, -1).T * page.tile
        exact = (corners * self._downsamples[level] % 1 == 0).all(axis=1)
        top, left = corners[np.argmax(exact * np.array(page.databytecounts))].tolist()
        own = self._assemble(level, (top, left), page.tile)
        return own is not None and np.array_equal(own, self._plain(level, (top, left), page.tile))

    def _assemble(self, level: int, corner: Pair, size: Pair) -> RGB | None:
        (page,) = self._pages[level]
        (top, left), (tall, wide), across = corner, page.tile, page.chunked[1]
        rows = range(max(top, 0), min(top + size[0], page.imagelength))
        columns = range(max(left, 0), min(left + size[1], page.imagewidth))
        rgb = np.empty((*size, 3), np.uint8)
        if (len(rows), len(columns)) != size:
            rgb[...] = 255
        scanned = rgb[rows.start - top :, columns.start - left :]
        for (y, x), inside, to in overlaps((rows, columns), page.tile):
            tile = self._tile(level, y // tall * across + x // wide)
            if tile is None:
                return None
            scanned[to] = tile[inside]
        return rgb

    def _decode(self, level: int, index: int) -> RGB | None:
        (page,) = self._pages[level]
        if not page.databytecounts[index]:
            return None
        with self._file_lock:
            self._tiff.filehandle.seek(page.dataoffsets[index])
            data = self._tiff.filehandle.read(page.databytecounts[index])
        try:
            tile: RGB = decode_jpeg_tile(page, data) if page.compression == JPEG else page.decode(data, index)[0][0]
        except (ValueError, RuntimeError):
            return None
        return tile if tile.shape == (*page.tile, 3) else None
