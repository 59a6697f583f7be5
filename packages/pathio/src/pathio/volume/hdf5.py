"""HDF5 datasets decoded on every core. h5py holds one lock while it decodes, so gzip is inflated outside it."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pathio.cores import on_every_core

_DEFLATE, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE


def read_datasets(datasets: Sequence[Any], region: Sequence[slice]) -> NDArray[Any]:
    """The same region of each of several datasets of one shape and type, stacked."""
    spans = [range(size)[part] for size, part in zip(datasets[0].shape, region, strict=True)]
    block = np.empty((len(datasets), *map(len, spans)), datasets[0].dtype)
    jobs: list[tuple[_GzipChunks, NDArray[Any], tuple[int, ...]]] = []
    for dataset, target in zip(datasets, block, strict=True):
        filters = _filters(dataset)
        if filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE]) and all(span.step == 1 for span in spans):
            chunks = _GzipChunks(dataset, _SHUFFLE in filters, spans)
            jobs += [(chunks, target, corner) for corner in chunks.corners()]
        elif target.size:
            if filters:
                import hdf5plugin  # noqa: F401  (importing it registers LZ4, Blosc and Zstd with HDF5)
            dataset.read_direct(target, tuple(region))
    on_every_core(lambda job: job[0].copy(*job[1:]), jobs)
    return block


def _filters(dataset: Any) -> list[int]:
    properties = dataset.id.get_create_plist()
    return [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]


class _GzipChunks:
    def __init__(self, dataset: Any, shuffled: bool, spans: Sequence[range]) -> None:
        from tifffile import COMPRESSION, TIFF

        # This is libdeflate, which is twice as fast as zlib and stops at the size that it is given.
        self._inflate = TIFF.DECOMPRESSORS[COMPRESSION.DEFLATE]
        self._dataset, self._shuffled, self._spans = dataset, shuffled, spans
        self._id, self._shape, self._dtype = dataset.id, dataset.chunks, dataset.dtype

    def corners(self) -> list[tuple[int, ...]]:
        starts = (
            range(s.start // n * n, s.stop, n) if s else () for s, n in zip(self._spans, self._shape, strict=True)
        )
        return list(product(*starts))

    def copy(self, target: NDArray[Any], corner: tuple[int, ...]) -> None:
        wanted = [
            (max(span.start, at), min(span.stop, at + n))
            for span, at, n in zip(self._spans, corner, self._shape, strict=True)
        ]

        def seen_from(origin: Sequence[int]) -> tuple[slice, ...]:
            return tuple(slice(start - at, stop - at) for (start, stop), at in zip(wanted, origin, strict=True))

        chunk = self._decode(corner)
        pixels = self._dataset[seen_from([0] * len(corner))] if chunk is None else chunk[seen_from(corner)]
        target[seen_from([span.start for span in self._spans])] = pixels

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
        return data.view(self._dtype).reshape(self._shape)
