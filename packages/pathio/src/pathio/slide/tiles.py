"""A slide's tissue as the uint8 tiles that an encoder reads."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathio.grid import PATCH_PX
from pathio.parallel import in_order, thread_pool
from pathio.slide.grids import corner_grid, piece_grids, surroundings
from pathio.slide.overview import OVERVIEW_MPP, Mask
from pathio.slide.record import RGB, Slide
from pathio.slide.stain import StainNormaliser, optical_density
from pathio.slide.tiling import Tiling as Tiling
from pathio.slide.tissue import Tissue
from pathio.upright import Turn

MIN_TISSUE = 0.05
"""Low, because a thin core or a small focus at a core's edge fills little of a tile."""
MIN_SHARPNESS = 0.3
"""Sharp scans measure 0.4 to 0.7; blurred by 3 um or more, under 0.28."""
_FLAT = 0.1
"""Grey levels of detail that count as none."""
_STAIN_TILES = 24


@dataclass(frozen=True, eq=False)
class TileRow:
    """The tiles of one row that are in focus."""

    row: int
    columns: NDArray[np.intp]
    pixels: RGB
    """As the encoder is to see them."""
    turns: NDArray[np.bool_]
    """(tiles, 3): the `Turn` that each was given."""
    density: NDArray[np.float32]
    """(tiles, cells, cells, 3): the mean optical density of each cell, before any change of stain."""
    sharpness: NDArray[np.float32]


class SlideTiles:
    """Tiles without overlap, on one grid or on one for each piece. Rows are counted through all the grids in turn."""

    def __init__(self, slide: Slide, tissue: Tissue, tiling: Tiling) -> None:
        self.slide, self.tissue, self.tiling = slide, tissue, tiling
        if tiling.follow_tissue:
            self._shown = surroundings(tissue)
            self._to_white = np.round(np.arange(256)[:, None] * (255 / np.array(tissue.glass))).clip(0, 255)
            self.grids = piece_grids(tissue, self._shown, tiling)
        else:
            self.grids = [corner_grid(tissue, slide.size_um, tiling)]
        cells = tiling.cells or 1
        shares = [g.share.reshape(len(g.share) // cells, cells, -1, cells).mean((1, 3)) for g in self.grids]
        self.grid_of_row = np.repeat(np.arange(len(shares)), [len(share) for share in shares])
        self.first_rows: list[int] = np.searchsorted(self.grid_of_row, range(len(shares))).tolist()
        self.share = np.zeros((len(self.grid_of_row), max((s.shape[1] for s in shares), default=0)), np.float32)
        for first, share in zip(self.first_rows, shares, strict=True):
            self.share[first : first + len(share), : share.shape[1]] = share
        self.positions = np.argwhere(self.share >= MIN_TISSUE)
        """(tiles, 2): the row and column of each that holds tissue."""
        origins = np.reshape([grid.origin_um for grid in self.grids], (-1, 2))
        self._origins = (origins - np.outer(self.first_rows, (tiling.tile_um, 0)))[self.grid_of_row]

    def centres_um(self, positions: ArrayLike) -> NDArray[np.float64]:
        places = np.asarray(positions, np.intp)
        return np.asarray(self._origins[places[..., 0]] + (places + 0.5) * self.tiling.tile_um)

    def piece_at(self, centre_um: ArrayLike) -> int:
        """The piece that has most of the tile about a point, or 0."""
        pieces = self.tissue.pieces[self._box(centre_um)]
        return int(np.bincount(pieces[pieces > 0], minlength=1).argmax())

    def blurred(self, encoded: NDArray[np.intp]) -> Mask:
        """On the overview, the tissue of the tiles that are not among `encoded`."""
        left_out, mask = self.share >= MIN_TISSUE, np.zeros_like(self.tissue.mask)
        left_out[tuple(encoded.T)] = False
        for position in np.argwhere(left_out):
            box, piece = self._box(self.centres_um(position)), self._piece_of(position[0])
            mask[box] |= self.tissue.pieces[box] == piece if piece else True
        return mask & self.tissue.mask

    def read(self, centre_um: ArrayLike, side_um: float | None = None, side_px: int = PATCH_PX) -> RGB:
        """A square about any point, as it lies; by default, of a tile's size."""
        return self._restained(self._read(centre_um, side_um or self.tiling.tile_um, side_px))

    def for_encoder(self, rgb: RGB) -> tuple[Turn, RGB]:
        turn = Turn.to_upright(rgb) if self.tiling.follow_tissue else Turn()
        return turn, turn.apply(rgb)

    def read_rows(self, rows: Iterable[int], threads: int = 1) -> Iterator[TileRow]:
        with thread_pool(threads) as pool:
            yield from in_order(pool, self._row, rows, ahead=2 * threads - 1)

    def sharp_rows(self, rows: Iterable[int], threads: int = 1) -> Iterator[tuple[int, NDArray[np.intp], RGB]]:
        return ((row.row, row.columns, row.pixels) for row in self.read_rows(rows, threads))

    def _row(self, row: int) -> TileRow:
        positions, cells = self.positions[self.positions[:, 0] == row], self.tiling.cells or 1
        read = partial(self._read, side_um=self.tiling.tile_um, side_px=PATCH_PX, piece=self._piece_of(row))
        pixels, columns = np.empty((len(positions), PATCH_PX, PATCH_PX, 3), np.uint8), list[int]()
        turns, density, details = [], [], []
        for column, centre in zip(positions[:, 1].tolist(), self.centres_um(positions), strict=True):
            turn, tile = self.for_encoder(read(centre))
            if (detail := sharpness(tile, self.tiling.tile_um)) >= MIN_SHARPNESS:
                pixels[len(columns)] = self._restained(tile)
                columns.append(column)
                turns.append(turn)
                density.append(turn.undo(optical_density(tile, cells)))
                details.append(detail)
        return TileRow(
            row,
            np.array(columns, np.intp),
            pixels[: len(columns)],
            np.array(turns, bool).reshape(-1, 3),
            np.array(density, np.float32).reshape(-1, cells, cells, 3),
            np.array(details, np.float32),
        )

    def _piece_of(self, row: int) -> int:
        return self.grids[int(self.grid_of_row[row])].piece

    def _box(self, centre_um: ArrayLike) -> tuple[slice, slice]:
        corners = (np.asarray(centre_um) + np.array([[-0.5], [0.5]]) * self.tiling.tile_um) / OVERVIEW_MPP
        (top, left), (bottom, right) = corners.round().astype(int).clip(0)
        return np.s_[top:bottom, left:right]

    def _read(self, centre_um: ArrayLike, side_um: float, side_px: int, piece: int = 0) -> RGB:
        top, left = np.asarray(centre_um) - side_um / 2
        rgb = self.slide.read((top, left), (side_px, side_px), side_um / side_px)
        if not self.tiling.follow_tissue:
            return rgb
        rgb = np.asarray(cv2.LUT(rgb, self._to_white.astype(np.uint8)[np.newaxis]), np.uint8)
        steps = (np.arange(side_px) + 0.5) * (side_um / side_px)
        rows, columns = (
            ((start + steps) // OVERVIEW_MPP).astype(int).clip(0, count - 1)
            for start, count in zip((top, left), self._shown.shape, strict=True)
        )
        shown = self._shown[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if (hidden := shown != piece if piece else shown == 0).any():
            white = np.repeat(hidden[..., np.newaxis] * np.uint8(255), 3, axis=2)
            rgb |= white.take(columns - columns[0], 1).take(rows - rows[0], 0)
        return rgb

    def _restained(self, rgb: RGB) -> RGB:
        return self._normaliser(rgb) if self.tiling.normalise_stain else rgb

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
