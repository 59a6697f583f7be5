"""Square tiles of a slice or a slide. Level 0 is full resolution, and each further level halves it."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio import Patching, Section, Slide, cut_patches
from pathtool.review.cases import Case
from pathtool.review.images import Images
from pathtool.review.slabs import Slabs
from pathtool.review.sources import check_unchanged

TILE_PX = 512
MOST_LEVELS = 12
_CLOSE_UP_PX = 160
_MOST_SHRINK = 8
RGB = NDArray[np.uint8]


@dataclass(frozen=True)
class Tile:
    slice: int
    level: int
    row: int
    column: int


class Tiles:
    def __init__(self, images: Images) -> None:
        self._images, self._slabs = images, Slabs()

    def jpeg(self, case: Case, tile: Tile, stored: bool) -> bytes:
        """With `stored`, a section saved with the result serves until its slab has been read."""
        if tile.level > MOST_LEVELS:
            raise IndexError(tile)
        if case.is_slide:
            slide = self._images.slide(case)
            check_unchanged(case, slide.sources)
            return _jpeg(_slide_tile(_Named(case.id, slide), tile))
        biopsy = self._images.layout(case)
        if tile.slice >= biopsy.n_slices:
            raise IndexError(tile)
        if stored and case.stored_section(tile.slice) and not self._slabs.holds(case, biopsy, tile.slice):
            return self.stored_jpeg(case, tile)
        return _jpeg(_section_tile(self._slabs.section(case, biopsy, tile.slice), tile))

    def stored_jpeg(self, case: Case, tile: Tile) -> bytes:
        if tile.level > MOST_LEVELS or not (file := case.stored_section(tile.slice)):
            raise IndexError(tile)
        return _jpeg(_slide_tile(_Named(case.id, self._images.slide(case, file)), tile))

    def has_tissue(self, case: Case, index: int) -> bool:
        """Whether training would find a patch in this slice."""
        section = self._slabs.section(case, self._images.layout(case), index)
        return len(cut_patches(section, Patching()).positions) > 0

    def look_ahead(self, case: Case, index: int) -> None:
        self._slabs.look_ahead(case, self._images.layout(case), index)

    def close(self) -> None:
        self._slabs.close()


def close_up(slide: Slide, corner_um: tuple[float, float], side_um: float) -> bytes:
    return _jpeg(slide.read(corner_um, (_CLOSE_UP_PX, _CLOSE_UP_PX), side_um / _CLOSE_UP_PX))


def _section_tile(section: Section, tile: Tile) -> RGB:
    side, pixel_um = TILE_PX << tile.level, min(section.pixel_um)
    top, left = tile.row * side, tile.column * side
    height, width = (round(n * um / pixel_um) for n, um in zip(section.pixels.shape[1:], section.pixel_um, strict=True))
    rgb = np.full((TILE_PX, TILE_PX, 3), 255, np.uint8)
    if top < height and left < width:
        part = section.false_colour_region(slice(top, top + side), slice(left, left + side), tile.level)
        rgb[: part.shape[0], : part.shape[1]] = part
    return rgb


@dataclass(frozen=True)
class _Named:
    """A slide that a cache can know by its case."""

    case: str
    slide: Slide

    def __hash__(self) -> int:
        return hash(self.case)


@lru_cache(maxsize=256)
def _slide_tile(named: _Named, tile: Tile) -> RGB:
    slide = named.slide
    mpp = float(slide.pixel_um.min()) * 2**tile.level
    corner = np.array([tile.row, tile.column]) * TILE_PX * mpp
    rows, columns = np.clip(np.ceil((slide.size_um - corner) / mpp), 0, TILE_PX).astype(int).tolist()
    rgb = np.full((TILE_PX, TILE_PX, 3), 255, np.uint8)
    if not rows or not columns:
        return rgb
    if 2**tile.level <= _MOST_SHRINK * max(d for d in (1, *slide.downsamples) if d <= 2**tile.level * 1.02):
        rgb[:rows, :columns] = slide.read((corner[0], corner[1]), (rows, columns), mpp)
        return rgb
    # Without a pyramid one read would hold the whole slide, so the tile is made from the four beneath it.
    finer = replace(tile, level=tile.level - 1)
    quarters = [
        np.hstack(
            [_slide_tile(named, replace(finer, row=2 * tile.row + y, column=2 * tile.column + x)) for x in (0, 1)]
        )
        for y in (0, 1)
    ]
    return np.asarray(cv2.resize(np.vstack(quarters), (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA), np.uint8)


def _jpeg(rgb: RGB) -> bytes:
    # Nuclei are told by their colour, so it is kept at full resolution.
    options = (cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()
