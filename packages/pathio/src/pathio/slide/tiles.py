"""A slide's tissue as the uint8 tiles that an encoder reads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathio.grid import PATCH_PX
from pathio.parallel import in_order, thread_pool
from pathio.slide.focus import MIN_SHARPNESS, sharpness
from pathio.slide.grids import corner_grid, piece_grids, surroundings
from pathio.slide.overview import OVERVIEW_MPP
from pathio.slide.record import RGB, Slide
from pathio.slide.stain import StainNormaliser, optical_density
from pathio.slide.tiling import Tiling
from pathio.slide.tissue import Tissue
from pathio.upright import Turn

MIN_TISSUE = 0.05
"""Low, because a thin core or a small focus at a core's edge fills little of a tile."""
_STAIN_TILES = 24
DENSITY, SHARPNESS, TURN = slice(3), 3, slice(4, 7)


@dataclass(frozen=True, eq=False)
class TileRow:
    """The tiles of one row that are in focus."""

    row: int
    columns: NDArray[np.intp]
    pixels: RGB
    """As the encoder is to see them."""
    measures: NDArray[np.float32]
    """(tiles, cells, cells, 7), for `Windows`: optical density in each colour, sharpness, and the tile's `Turn`."""


class SlideTiles:
    """Tiles without overlap, on one grid or on one for each piece. Rows are counted through all the grids in turn."""

    def __init__(self, slide: Slide, tissue: Tissue, tiling: Tiling) -> None:
        tissue = tissue.through_ink() if tiling.follow_tissue else tissue
        self.slide, self.tissue, self.tiling = slide, tissue, tiling
        if tiling.follow_tissue:
            self._near = surroundings(tissue)
            levels = np.outer(range(256), 255 / np.array(tissue.glass))
            self._to_white = levels.round().clip(0, 255).astype(np.uint8)[np.newaxis]
            self.grids = piece_grids(tissue, self._near, tiling)
        else:
            self.grids = [corner_grid(tissue, slide.size_um, tiling)]
        self._balances = {grid.piece: grid.balance for grid in self.grids if grid.balance is not None}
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
        corners = (np.asarray(centre_um) + np.array([[-0.5], [0.5]]) * self.tiling.tile_um) / OVERVIEW_MPP
        (top, left), (bottom, right) = corners.round().astype(int).clip(0)
        pieces = self.tissue.pieces[top:bottom, left:right]
        return int(np.bincount(pieces[pieces > 0], minlength=1).argmax())

    def read(self, centre_um: ArrayLike, side_um: float | None = None, side_px: int = PATCH_PX) -> RGB:
        """A square about any point, as it lies; by default, of a tile's size."""
        return self._restained(self._read(centre_um, side_um or self.tiling.tile_um, side_px), self.piece_at(centre_um))

    def for_encoder(self, centre_um: ArrayLike, piece: int = 0) -> tuple[RGB, NDArray[np.float32], bool]:
        """The tile about any point, its measures as in `TileRow`, and whether it is in focus."""
        tiling, cells = self.tiling, self.tiling.cells or 1
        rgb = self._read(centre_um, tiling.tile_um, PATCH_PX, piece)
        turn = Turn.to_upright(rgb) if tiling.follow_tissue else Turn()
        rgb, measures = turn.apply(rgb), np.empty((cells, cells, 7), np.float32)
        whole, measures[..., SHARPNESS] = sharpness(rgb, tiling.tile_um, cells)
        measures[..., DENSITY], measures[..., TURN] = optical_density(rgb, cells), turn
        return self._restained(rgb, piece or self.piece_at(centre_um)), turn.undo(measures), whole >= MIN_SHARPNESS

    def read_rows(self, rows: Iterable[int], threads: int = 1) -> Iterator[TileRow]:
        with thread_pool(threads) as pool:
            yield from in_order(pool, self._row, rows, ahead=2 * threads - 1)

    def _row(self, row: int) -> TileRow:
        positions, cells = self.positions[self.positions[:, 0] == row], self.tiling.cells or 1
        pixels = np.empty((len(positions), PATCH_PX, PATCH_PX, 3), np.uint8)
        measures, columns = np.empty((len(positions), cells, cells, 7), np.float32), list[int]()
        for column, centre in zip(positions[:, 1].tolist(), self.centres_um(positions), strict=True):
            pixels[len(columns)], measures[len(columns)], sharp = self.for_encoder(centre, self._piece_of(row))
            if sharp:
                columns.append(column)
        return TileRow(row, np.array(columns, np.intp), pixels[: len(columns)], measures[: len(columns)])

    def _piece_of(self, row: int) -> int:
        return self.grids[int(self.grid_of_row[row])].piece

    def _read(self, centre_um: ArrayLike, side_um: float, side_px: int, piece: int = 0) -> RGB:
        top, left = np.asarray(centre_um) - side_um / 2
        rgb = self.slide.read((top, left), (side_px, side_px), side_um / side_px)
        if not self.tiling.follow_tissue:
            return rgb
        rgb = self.tissue.veil.lifted(
            np.asarray(cv2.LUT(rgb, self._to_white), np.uint8), (top, left), side_um / side_px
        )
        if (cover := self._cover(np.array([top, left]), side_um, side_px, piece)) is None:
            return rgb
        return np.asarray(cv2.add(rgb, cv2.multiply(~rgb, cv2.merge([cover] * 3), scale=1 / 255)), np.uint8)

    def _cover(self, corner_um: NDArray[np.float64], side_um: float, side_px: int, piece: int) -> RGB | None:
        """How much white goes over each pixel of a square, if any does."""
        first, count = (corner_um // OVERVIEW_MPP).astype(int) - 2, int(side_um / OVERVIEW_MPP) + 6
        rows, columns = (np.arange(i, i + count).clip(0, n - 1) for i, n in zip(first, self._near.shape, strict=True))
        near, clutter = (whole[np.ix_(rows, columns)] for whole in (self._near, self.tissue.clutter))
        if not ((beyond := near != piece if piece else near == 0) | clutter).any():
            return None
        scale = side_um / side_px / OVERVIEW_MPP
        y, x = corner_um / OVERVIEW_MPP - first + (scale - 1) / 2
        place = partial(cv2.warpAffine, M=np.array([[scale, 0, x], [0, scale, y]]), dsize=(side_px, side_px))
        # White fades in about a piece, where an edge would pass for detail. Clutter may touch tissue, so it cannot.
        faded = place(cv2.blur(beyond * np.uint8(255), (3, 3)), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        covered = place(clutter * np.uint8(255), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
        return np.asarray(np.maximum(faded, covered), np.uint8)

    def _restained(self, rgb: RGB, piece: int) -> RGB:
        if self.tiling.normalise_stain:
            return self._normaliser(rgb)
        return np.asarray(cv2.LUT(rgb, self._balances[piece]), np.uint8) if piece in self._balances else rgb

    @cached_property
    def _normaliser(self) -> StainNormaliser:
        """Fitted once, on tiles from all over the slide: tile by tile, it would erase real differences."""
        spread = self.positions[:: max(1, len(self.positions) // _STAIN_TILES)]
        return StainNormaliser.fit([self._read(c, self.tiling.tile_um, PATCH_PX) for c in self.centres_um(spread)])
