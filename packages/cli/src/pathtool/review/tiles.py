"""Square tiles of a slice or a slide. Level 0 is full resolution, and each further level halves it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from pathio import Patching, Section, Slide, cut_patches
from pathtool.review.images import Images
from pathtool.review.scans import Scan
from pathtool.review.slabs import Slabs

TILE_PX = 512
MOST_LEVELS = 12
_CLOSE_UP_PX = 160
_WHOLE_PX = 1024
_MOST_SHRINK = 8
_INK = (0, 150, 136)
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

    def jpeg(self, scan: Scan, tile: Tile, stored: bool) -> bytes:
        """With `stored`, a section saved with the result serves until its slab has been read."""
        if tile.level > MOST_LEVELS:
            raise IndexError(tile)
        if scan.is_slide:
            return _jpeg(_slide_tile(_Named(scan.id, self._images.unchanged_slide(scan)), tile))
        biopsy = self._images.layout(scan)
        if tile.slice >= biopsy.n_slices:
            raise IndexError(tile)
        if stored and scan.stored_section(tile.slice) and not self._slabs.holds(scan, biopsy, tile.slice):
            return self.stored_jpeg(scan, tile)
        return _jpeg(_section_tile(self._slabs.section(scan, biopsy, tile.slice), tile))

    def stored_jpeg(self, scan: Scan, tile: Tile) -> bytes:
        if tile.level > MOST_LEVELS or not (file := scan.stored_section(tile.slice)):
            raise IndexError(tile)
        return _jpeg(_slide_tile(_Named(scan.id, self._images.slide(scan, file)), tile))

    def has_tissue(self, scan: Scan, index: int) -> bool:
        """Whether training would find a patch in this slice."""
        section = self._slabs.section(scan, self._images.layout(scan), index)
        return len(cut_patches(section, Patching()).positions) > 0

    def look_ahead(self, scan: Scan, index: int) -> None:
        self._slabs.look_ahead(scan, self._images.layout(scan), index)

    def close(self) -> None:
        self._slabs.close()


def close_up(slide: Slide, centre_um: NDArray[np.float64], side_um: float) -> bytes:
    top, left = centre_um - side_um / 2
    return _jpeg(slide.read((top, left), (_CLOSE_UP_PX, _CLOSE_UP_PX), side_um / _CLOSE_UP_PX))


def whole_view(scan: Scan, slide: Slide, outlines: Iterable[Mapping[str, object]] = ()) -> bytes:
    """All of a slide or a saved section, made small, with GeoJSON outlines drawn on it."""
    size_px = slide.size_um / slide.pixel_um.min()
    level = max(0, math.ceil(math.log2(size_px.max() / _WHOLE_PX)))
    height, width = np.ceil(size_px / 2**level).astype(int).tolist()
    named, rows, columns = _Named(scan.id, slide), range(-(-height // TILE_PX)), range(-(-width // TILE_PX))
    rgb = np.vstack([np.hstack([_slide_tile(named, Tile(0, level, y, x)) for x in columns]) for y in rows])
    scale = slide.pixel_um[::-1] / slide.pixel_um.min() / 2**level
    parts = (part for outline in outlines for part in shapely.get_parts(shapely.geometry.shape(dict(outline))))
    for ring in (ring for part in parts for ring in shapely.get_rings(part)):
        cv2.polylines(rgb, [(shapely.get_coordinates(ring) * scale).astype(np.int32)], True, _INK, 3, cv2.LINE_AA)
    return _jpeg(rgb[:height, :width])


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
    """A slide that a cache can know by its scan."""

    scan: str
    slide: Slide

    def __hash__(self) -> int:
        return hash(self.scan)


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
