"""HDF5 datasets decoded on every core. h5py holds one lock while it decodes, so gzip is inflated outside it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pathio.chunks import Slices, overlaps, spans_of
from pathio.errors import PathioError
from pathio.holes import Stored
from pathio.parallel import on_every_core

_DEFLATE, _SHUFFLE, _B3D = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, 32016


def read_datasets(datasets: Sequence[Any], region: Sequence[slice]) -> NDArray[Any]:
    """The same region of each of several datasets of one shape and type, stacked."""
    spans = spans_of(region, datasets[0].shape)
    block = np.empty((len(datasets), *map(len, spans)), datasets[0].dtype)
    jobs = []
    for dataset, target in zip(datasets, block, strict=True):
        filters = _filters(dataset)
        if filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
            chunks = _GzipChunks(dataset, _SHUFFLE in filters)
            jobs += [(chunks, corner, inside, target[to]) for corner, inside, to in overlaps(spans, dataset.chunks)]
        elif target.size:
            if filters:
                import hdf5plugin  # noqa: F401  (importing it registers LZ4, Blosc and Zstd with HDF5)
            dataset.read_direct(target, tuple(region))
    on_every_core(lambda job: job[0].copy(*job[1:]), jobs)
    return block


def stored_chunks(dataset: Any, shape: tuple[int, ...]) -> Stored | None:
    """`shape` is the image's, without any padding that the dataset has."""
    if not (side := dataset.chunks):
        return None
    corners: list[tuple[int, ...]] = []
    dataset.id.chunk_iter(lambda chunk: corners.append(chunk.chunk_offset))
    return Stored(shape, side, frozenset(tuple(map(int.__floordiv__, corner, side)) for corner in corners))


def check_datasets(path: Path, datasets: Sequence[Any]) -> None:
    if any(_B3D in _filters(dataset) for dataset in datasets):
        raise PathioError(
            f"{path}: is compressed with B3D (HDF5 filter {_B3D}), which Python cannot decode. "
            "Save it again with gzip or no compression."
        )


def _filters(dataset: Any) -> list[int]:
    properties = dataset.id.get_create_plist()
    return [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]


class _GzipChunks:
    def __init__(self, dataset: Any, shuffled: bool) -> None:
        from tifffile import COMPRESSION, TIFF

        # This is libdeflate, which is twice as fast as zlib and stops at the size that it is given.
        self._inflate = TIFF.DECOMPRESSORS[COMPRESSION.DEFLATE]
        self._dataset, self._shuffled = dataset, shuffled
        self._id, self._shape, self._dtype = dataset.id, dataset.chunks, dataset.dtype

    def copy(self, corner: tuple[int, ...], inside: Slices, target: NDArray[Any]) -> None:
        chunk = self._decode(corner)
        if chunk is None:
            chunk = self._dataset[tuple(slice(at, at + n) for at, n in zip(corner, self._shape, strict=True))]
        target[...] = chunk[inside]

    def _decode(self, corner: tuple[int, ...]) -> NDArray[Any] | None:
        """None leaves it to h5py: a chunk that was never written, or was stored without its filters."""
        try:
            skipped_filters, stored = self._id.read_direct_chunk(corner)
        except (RuntimeError, OSError):
            return None
        if skipped_filters:
            return None
        width = self._dtype.itemsize
        data = np.frombuffer(self._inflate(stored, out=math.prod(self._shape) * width), np.uint8)
        if self._shuffled:
            data = np.stack(list(data.reshape(width, -1)), axis=1)
        return np.asarray(data.view(self._dtype).reshape(self._shape))
