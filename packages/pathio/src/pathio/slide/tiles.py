"""A slide's tissue as the uint8 tiles that an encoder reads."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathio.grid import PATCH_PX, tissue_share
from pathio.parallel import in_order, thread_pool
from pathio.slide.record import RGB, Slide
from pathio.slide.stain import StainNormaliser
from pathio.slide.tissue import OVERVIEW_MPP, Tissue

MIN_TISSUE = 0.05
"""Low, because a thin core or a small focus at a core's edge fills little of a tile."""
MIN_SHARPNESS = 0.3
"""Sharp scans measure 0.4 to 0.7; blurred by 3 um or more, under 0.28."""
_FLAT = 0.1
"""Grey levels of detail that count as none."""
_STAIN_TILES = 24


@dataclass(frozen=True)
class Tiling:
    """Everything that decides a tile's pixels."""

    tile_um: float = 256.0
    normalise_stain: bool = False


class SlideTiles:
    """The grid of tiles that starts at the slide's corner, without overlap."""

    def __init__(self, slide: Slide, tissue: Tissue, tiling: Tiling) -> None:
        self.slide, self.tissue, self.tiling = slide, tissue, tiling
        rows, columns = np.ceil(slide.size_um / tiling.tile_um - 1e-9).astype(int).tolist()
        self.share = tissue_share(tissue.mask, (rows, columns), tiling.tile_um / OVERVIEW_MPP)
        self.positions = np.argwhere(self.share >= MIN_TISSUE)
        """(tiles, 2): the row and column of each that holds tissue."""

    def centres_um(self, positions: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(positions, np.float64) + 0.5) * self.tiling.tile_um

    def read(self, centre_um: ArrayLike, side_um: float | None = None, side_px: int = PATCH_PX) -> RGB:
        """A square about any point; by default, of a tile's size."""
        rgb = self._read(centre_um, side_um or self.tiling.tile_um, side_px)
        return self._normaliser(rgb) if self.tiling.normalise_stain else rgb

    def sharp_rows(self, rows: Iterable[int], threads: int = 1) -> Iterator[tuple[int, NDArray[np.intp], RGB]]:
        """For each row, the columns of its tiles that are in focus, and their pixels."""

        def one(row: int) -> tuple[int, NDArray[np.intp], RGB]:
            positions = self.positions[self.positions[:, 0] == row]
            pixels, columns = np.empty((len(positions), PATCH_PX, PATCH_PX, 3), np.uint8), list[int]()
            for column, centre in zip(positions[:, 1].tolist(), self.centres_um(positions), strict=True):
                if sharpness(tile := self.read(centre), self.tiling.tile_um) >= MIN_SHARPNESS:
                    pixels[len(columns)] = tile
                    columns.append(column)
            return row, np.array(columns, np.intp), pixels[: len(columns)]

        with thread_pool(threads) as pool:
            yield from in_order(pool, one, rows, ahead=2 * threads - 1)

    def _read(self, centre_um: ArrayLike, side_um: float, side_px: int) -> RGB:
        top, left = np.asarray(centre_um) - side_um / 2
        return self.slide.read((top, left), (side_px, side_px), side_um / side_px)

    @cached_property
    def _normaliser(self) -> StainNormaliser:
        """Fitted once, on tiles from all over the slide: tile by tile, it would erase real differences."""
        spread = self.positions[:: max(1, len(self.positions) // _STAIN_TILES)]
        return StainNormaliser.fit([self._read(c, self.tiling.tile_um, PATCH_PX) for c in self.centres_um(spread)])


def sharpness(tile: RGB, tile_um: float = PATCH_PX) -> float:
    """Detail of one or two micrometres over detail of several. It does not depend on how strong the stain is."""
    green = tile[..., 1].astype(np.float32)
    if tile_um < len(green):
        green = np.asarray(cv2.resize(green, (round(tile_um),) * 2, interpolation=cv2.INTER_AREA), np.float32)
    # Finer bands than these hold mostly sensor noise once a tile is blurred, and would make it look sharp.
    # The bands lie between blurs of 1.2, 2 and 5 um. After the first, every other pixel is enough.
    fine = np.ascontiguousarray(cv2.GaussianBlur(green, (7, 7), 1.2)[::2, ::2])
    middle = cv2.GaussianBlur(fine, (5, 5), math.sqrt(2**2 - 1.2**2) / 2)
    coarse = cv2.GaussianBlur(middle, (15, 15), math.sqrt(5**2 - 2**2) / 2)
    return float(cv2.norm(fine, middle) / (cv2.norm(middle, coarse) + _FLAT * len(fine)))
