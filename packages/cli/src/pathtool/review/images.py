"""The images that are open for viewing, and their size."""

from dataclasses import dataclass, replace
from pathlib import Path
from threading import Condition
from typing import Any

from cachetools import LRUCache, cached

from pathio import Biopsy, Slide, open_slide
from pathtool.review.cases import Case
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
        keep = cached(self._slides, lambda case, file=None: (case.id, file), condition=Condition())
        self.slide = keep(_open)
        self._layouts: dict[str, Biopsy] = {}

    def extent(self, case: Case) -> Extent:
        """Looks at the source afresh, and raises if it is not the one that the result was made from."""
        if case.is_slide:
            source_slide(case).close()
            return replace(_extent_of(self.slide(case)), measured=bool(case.result.settings.mpp))
        self._layouts.pop(case.id, None)
        biopsy = self.layout(case)
        return Extent(biopsy.size_um, biopsy.pixel_um, biopsy.n_slices, biopsy.step_um)

    def stored_extent(self, case: Case, index: int) -> Extent | None:
        """Of a section saved with the result, which stays true whatever becomes of the source."""
        file = case.stored_section(index)
        return _extent_of(self.slide(case, file)) if file else None

    def layout(self, case: Case) -> Biopsy:
        """The volume's shape and chunks. Its file is closed."""
        if (known := self._layouts.get(case.id)) is None:
            with source_biopsy(case) as known:
                self._layouts[case.id] = known
        return known

    def close(self) -> None:
        while self._slides:
            self._slides.popitem()


def _open(case: Case, file: Path | None = None) -> Slide:
    if file:
        voxel_um, axis = case.result.settings.voxel_um or (1, 1, 1), case.result.settings.depth_axis
        return open_slide(file, min(size for i, size in enumerate(voxel_um) if i != axis))
    down, across = case.result.settings.mpp or (1.0, 1.0)
    return replace(source_slide(case), mpp=(down, across))


def _extent_of(slide: Slide) -> Extent:
    (height, width), (down, across) = slide.size_um.tolist(), slide.pixel_um.tolist()
    return Extent((height, width), (down, across))
