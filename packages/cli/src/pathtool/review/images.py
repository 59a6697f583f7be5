"""The images that are open for viewing, and their size."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Condition
from typing import Any

from cachetools import LRUCache, cached

from pathio import Biopsy, Slide, open_slide, stamp
from pathtool.review.scans import Scan
from pathtool.review.sources import source_biopsy, source_slide

_MOST_OPEN = 32


@dataclass(frozen=True)
class Extent:
    """Pairs are (y, x)."""

    size_um: tuple[float, float]
    pixel_um: tuple[float, float]
    slices: int = 0
    step_um: float = 0
    measured: bool = True
    """False for a slide with no pixel size, whose pixels then stand in for micrometres."""


class _Slides(LRUCache[Any, Slide]):
    def popitem(self) -> tuple[Any, Slide]:
        key, slide = super().popitem()
        slide.close()
        return key, slide


class Images:
    def __init__(self) -> None:
        self._slides = _Slides(_MOST_OPEN)
        keep = cached(self._slides, lambda scan, file=None: (scan.id, file), condition=Condition())
        self.slide = keep(_open)
        self._layouts: dict[str, Biopsy] = {}
        self._stamps: dict[str, str] = {}

    def unchanged_slide(self, scan: Scan) -> Slide:
        """Cheap enough for every tile: its content is looked at again only if its files have been touched."""
        slide, now = self.slide(scan), ""
        with suppress(OSError):
            now = stamp(slide.sources)
        if not now or self._stamps.get(scan.id) != now:
            source_slide(scan).close()
            self._stamps[scan.id] = now
        return slide

    def extent(self, scan: Scan) -> Extent:
        """Looks at the source afresh, and raises if it is not the one that the result was made from."""
        if scan.is_slide:
            return replace(_extent_of(self.unchanged_slide(scan)), measured=bool(scan.result.settings.mpp))
        self._layouts.pop(scan.id, None)
        biopsy = self.layout(scan)
        return Extent(biopsy.size_um, biopsy.pixel_um, biopsy.n_slices, biopsy.step_um)

    def stored_extent(self, scan: Scan, index: int) -> Extent | None:
        """Of a section saved with the result, which stays true whatever becomes of the source."""
        file = scan.stored_section(index)
        return _extent_of(self.slide(scan, file)) if file else None

    def layout(self, scan: Scan) -> Biopsy:
        """The volume's shape and chunks. Its file is closed."""
        if (known := self._layouts.get(scan.id)) is None:
            with source_biopsy(scan) as known:
                self._layouts[scan.id] = known
        return known

    def close(self) -> None:
        while self._slides:
            self._slides.popitem()


def _open(scan: Scan, file: Path | None = None) -> Slide:
    if file:
        voxel_um, axis = scan.result.settings.voxel_um or (1, 1, 1), scan.result.settings.depth_axis
        return open_slide(file, min(size for i, size in enumerate(voxel_um) if i != axis))
    down, across = scan.result.settings.mpp or (1.0, 1.0)
    return replace(source_slide(scan), mpp=(down, across))


def _extent_of(slide: Slide) -> Extent:
    (height, width), (down, across) = slide.size_um.tolist(), slide.pixel_um.tolist()
    return Extent((height, width), (down, across))
