"""Local arrays read by tensorstore, which finds, decodes and copies chunks on every core without the GIL."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SMALLEST_BYTES = 128 << 20
"""Importing tensorstore takes most of a second, in which zarr has read anything smaller."""


def open_native(driver: str, folder: Path) -> Any:
    import tensorstore

    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(folder.resolve())}}
    return tensorstore.open(spec, read=True).result()


class NativeZarr:
    """`array` is the same array in zarr, which describes it, and reads the codecs that tensorstore lacks."""

    def __init__(self, folder: Path, array: Any) -> None:
        self._folder, self._array = folder.absolute(), array
        self.shape, self.chunks, self.dtype = array.shape, array.chunks, array.dtype

    @cached_property
    def _store(self) -> Any:
        if self._array.nbytes < SMALLEST_BYTES:
            return self._array
        try:
            return open_native("zarr3" if self._array.metadata.zarr_format == 3 else "zarr", self._folder)
        except ValueError:
            return self._array

    def __getitem__(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        part = self._store[within(key, self.shape)]
        if isinstance(part, np.ndarray):
            return part
        import tensorstore

        # NumPy asks for huge pages, which the kernel hands over far faster than tensorstore's own small ones.
        block = np.empty(part.shape, self.dtype)
        tensorstore.array(block, copy=False, write=True).write(part.translate_to[0]).result()
        return block


def within(key: tuple[int | slice, ...], shape: tuple[int, ...]) -> tuple[int | slice, ...]:
    """NumPy stops a slice at the edge, where tensorstore would raise."""
    return tuple(slice(*k.indices(n)) if isinstance(k, slice) else k for k, n in zip(key, shape, strict=True))
