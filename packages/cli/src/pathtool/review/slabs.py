"""Slices kept in memory a slab at a time, and made ready before the reader reaches them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Condition, Lock

import numpy as np
from cachetools import LRUCache, cached

from pathio import Biopsy, Section
from pathtool.review.scans import Scan
from pathtool.review.sources import source_biopsy

SLAB_BYTES = 2 << 30
"""Deeper chunks are decoded more than once."""
KEPT_BYTES = 4 << 30
_SMALL_BYTES = 64 << 20
_AHEAD = 4


def slab_around(biopsy: Biopsy, index: int) -> range:
    """The slices that are decoded together with this one."""
    chunk = biopsy.volume.chunks[biopsy.depth_axis]
    deepest = max(1, SLAB_BYTES // _slice_bytes(biopsy))
    start = index - index % chunk % deepest
    return range(start, min(start + deepest, index - index % chunk + chunk, biopsy.n_slices))


def _slice_bytes(biopsy: Biopsy) -> int:
    """As stored, and again for each copy that a `Section` keeps: one it can read, and one with square pixels."""
    volume, (down, across) = biopsy.volume, biopsy.pixel_um
    values, size = len(biopsy.channels) * int(np.prod(volume.shape)) // biopsy.n_slices, volume.dtype.itemsize
    copy = 0 if volume.dtype in (np.uint8, np.uint16) and biopsy.depth_axis != 2 else 4
    square = 0 if down == across else (copy or size) * max(down, across) / min(down, across)
    return int(values * (size + copy + square))


class _Slab:
    def __init__(self, scan: Scan, span: range) -> None:
        with source_biopsy(scan) as biopsy:
            region = [slice(None)] * 3
            region[biopsy.depth_axis] = slice(span.start, span.stop)
            voxels = biopsy.volume.read(biopsy.channels, (region[0], region[1], region[2]))
        planes = np.moveaxis(voxels, biopsy.depth_axis + 1, 0)
        self.nbytes = min(KEPT_BYTES, len(span) * _slice_bytes(biopsy))
        self._sections = {i: (biopsy.section(i, p), Lock()) for i, p in zip(span, planes, strict=True)}

    def section(self, index: int) -> Section:
        section, lock = self._sections[index]
        with lock:  # A view's tiles are asked for together, and only the first should pay for the survey.
            section.false_colour_region(slice(1), slice(1))
        return section


class Slabs:
    def __init__(self) -> None:
        self._kept: LRUCache[tuple[str, range], _Slab] = LRUCache(KEPT_BYTES, lambda slab: slab.nbytes)
        self._slab = cached(self._kept, lambda scan, span: (scan.id, span), condition=Condition())(_Slab)
        # Only this one thread starts on a large slab, which bounds the memory however many tabs are open.
        self._ahead = ThreadPoolExecutor(1, "ahead")
        self._reading: tuple[str, range] | None = None
        self._place = ("", 0)

    def holds(self, scan: Scan, biopsy: Biopsy, index: int) -> bool:
        return (scan.id, slab_around(biopsy, index)) in self._kept

    def section(self, scan: Scan, biopsy: Biopsy, index: int) -> Section:
        """One slice of a large slab comes three times sooner than all of them, so it is read alone first."""
        span, alone = slab_around(biopsy, index), range(index, index + 1)
        coming = self._reading == (scan.id, span) and (scan.id, alone) not in self._kept
        whole = coming or self.holds(scan, biopsy, index) or len(span) * _slice_bytes(biopsy) <= _SMALL_BYTES
        return self._slab(scan, span if whole else alone).section(index)

    def look_ahead(self, scan: Scan, biopsy: Biopsy, index: int) -> None:
        """The reader is at this slice: prepare those that they are moving towards."""
        before, self._place = self._place, (scan.id, index)
        if before != self._place:
            step = -1 if before[0] == scan.id and before[1] > index else 1
            # On opening a scan, the slab next door is not yet worth its reading.
            near = range(biopsy.n_slices) if before[0] == scan.id else slab_around(biopsy, index)
            for other in (*range(index + step, index + step * (_AHEAD + 1), step), index - step):
                if other in near:
                    self._ahead.submit(self._prepare, scan, biopsy, other, self._place)

    def close(self) -> None:
        self._ahead.shutdown(cancel_futures=True)

    def _prepare(self, scan: Scan, biopsy: Biopsy, index: int, place: tuple[str, int]) -> None:
        if place == self._place:
            self._reading = (scan.id, span := slab_around(biopsy, index))
            with suppress(Exception):  # A failure is met again, and told, if the reader goes there.
                self._slab(scan, span).section(index)
            self._reading = None
