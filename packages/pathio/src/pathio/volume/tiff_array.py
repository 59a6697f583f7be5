"""A series of TIFF pages as one array that any number of threads may read."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pathio.chunks import overlaps, spans_of
from pathio.errors import PathioError
from pathio.jpeg import JPEG, decode_jpeg_tile, has_jpeg_tiles
from pathio.parallel import on_every_core


class TiffArray:
    """Its axes count pages, and then are a page's own: planes, depth, y, x, samples. It holds no file open."""

    def __init__(self, path: Path, series: Any, fill: int = 0) -> None:
        self._fill, self.dtype = fill, series.dtype
        self._key = key = series.keyframe
        split = next((i for i in range(series.ndim, -1, -1) if math.prod(series.shape[i:]) == key.size), 0)
        inner = [(axis, n) for axis, n in zip(series.axes[split:], series.shape[split:], strict=True) if n > 1]
        if [n for _, n in inner] != [n for n in key.shaped if n > 1]:
            raise PathioError(f"{path}: its pages do not add up to its shape {series.shape}. Export it again.")
        named = (axis for axis, _ in inner)
        own = [next(named) if n > 1 else "QQYXQ"[i] for i, n in enumerate(key.shaped)]
        outer = [(axis, n) for axis, n in zip(series.axes[:split], series.shape[:split], strict=True) if n > 1]
        self.axes = "".join([*(axis for axis, _ in outer), *own])
        self.shape = (*(n for _, n in outer), *key.shaped)
        self.chunks = (*(1 for _ in outer), *key.shaped)
        rows, columns = (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, key.imagewidth)
        self._segment = (1, key.tiledepth, rows or key.imagelength, columns, key.shaped[4])
        # Past 4 GB, ImageJ describes only the first page, and the rest follow it.
        self._start = None if series.is_multifile else series.dataoffset
        self._pages = [key] if self._start is not None else list(series)
        if None in self._pages or (self._start or 0) + series.nbytes * bool(self._start) > key.parent.filehandle.size:
            raise PathioError(f"{path}: has fewer planes than its header promises. Copy or export it again.")
        if (key.compression, key.planarconfig) == (JPEG, 2):
            key.subsampling = key.subsampling or (1, 1)  # Bio-Formats tags whole planes as YCbCr, without this tag.
        self._decode = key.decode

    def __getitem__(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        spans = spans_of(key, self.shape)
        block = np.empty([len(span) for span in spans], self.dtype)
        numbers = np.arange(math.prod(self.shape[:-5])).reshape(self.shape[:-5])
        jobs = list(zip(product(*spans[:-5]), np.ndindex(block.shape[:-5]), strict=True)) if block.size else []
        on_every_core(lambda job: self._read_page(int(numbers[job[0]]), spans[-5:], block[job[1]]), jobs)
        return block[tuple(slice(None) if isinstance(k, slice) else 0 for k in key)]

    def _read_page(self, number: int, spans: Sequence[range], target: NDArray[Any]) -> None:
        page = self._pages[number if self._start is None else 0]
        with Path(page.parent.filehandle.path).open("rb") as file:
            if self._start is not None:
                self._read_rows(file, self._start + number * self._key.nbytes, spans, target)
            elif page.keyframe.is_final and len(page.dataoffsets) == 1 and page.databytecounts[0]:
                self._read_rows(file, page.dataoffsets[0], spans, target)
            else:
                self._read_segments(file, page, spans, target)

    def _read_rows(self, file: BinaryIO, start: int, spans: Sequence[range], target: NDArray[Any]) -> None:
        _, depth, height, width, samples = self._key.shaped
        stored = self.dtype.newbyteorder(self._key.parent.byteorder)
        row_bytes = width * samples * stored.itemsize
        for (plane, z), to in zip(product(*spans[:2]), np.ndindex(target.shape[:2]), strict=True):
            file.seek(start + ((plane * depth + z) * height + spans[2].start) * row_bytes)
            rows = np.frombuffer(file.read(len(spans[2]) * row_bytes), stored).reshape(len(spans[2]), width, samples)
            target[to] = rows[:, spans[3].start : spans[3].stop, spans[4].start : spans[4].stop]

    def _read_segments(self, file: BinaryIO, page: Any, spans: Sequence[range], target: NDArray[Any]) -> None:
        counts = [-(-size // side) for size, side in zip(self._key.shaped, self._segment, strict=True)]
        decode = self._decode if page.keyframe is self._key else page.keyframe.decode
        strict = has_jpeg_tiles(page.keyframe)
        for corner, inside, to in overlaps(spans, self._segment):
            index = 0
            for at, side, count in zip(corner, self._segment, counts, strict=True):
                index = index * count + at // side
            if not page.databytecounts[index]:
                target[to] = self._fill
                continue
            file.seek(page.dataoffsets[index])
            data = file.read(page.databytecounts[index])
            pixels = (
                decode_jpeg_tile(page, data)[None] if strict else decode(data, index, jpegtables=page.jpegtables)[0]
            )
            target[to] = pixels[inside[1:]]
