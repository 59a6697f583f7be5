"""Overlapping windows, pooled from the cells of tiles across their borders, so that no pixel is encoded twice."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pathio.slide.focus import MIN_SHARPNESS
from pathio.slide.grids import Grid
from pathio.slide.overview import OVERVIEW_MPP, Mask
from pathio.slide.tiles import DENSITY, MIN_TISSUE, SHARPNESS, TURN, SlideTiles
from pathio.upright import Turn

_ENOUGH_TISSUE = 0.3
"""A window with less says little that a fuller one nearby does not."""
_NEARLY_BEST = 0.9
_RIM = 0.6
"""The weight of a window's outer rows and columns of cells."""
_STAINED = 0.1
"""The optical density, in green, above which a cell without detail is blurred rather than an empty lumen."""


class Windows:
    """The windows over the tissue that is in focus. With a stride of one tile, they are the tiles."""

    def __init__(self, tiles: SlideTiles, encoded: NDArray[np.intp], measures: NDArray[np.float32]) -> None:
        """`encoded` is the row and column of each tile that `read_rows` gave, and `measures` are theirs."""
        self._tiles, self._encoded, self._measures, tiling = tiles, encoded, measures, tiles.tiling
        self._cells, self._across = tiling.cells or 1, round(tiling.side_um / tiling.step_um)
        rim = np.pad(np.ones(self._across - 2), 1, constant_values=_RIM) if self._across > 2 else np.ones(self._across)
        self._taper, totals = np.outer(rim, rim).astype(np.float32), [np.empty(0, np.float32)]
        self._weights: list[NDArray[np.float32]] = []
        self._numbers: list[NDArray[np.intp]] = []
        """For each grid, the number of the window that ends at each cell, or -1."""
        self.blurred: Mask = np.zeros_like(tiles.tissue.mask)
        """On the overview, the tissue that is left out as out of focus."""
        centres, shares, pieces, count = [np.empty((0, 2))], [np.empty(0, np.float32)], [np.empty(0, np.intp)], 0
        for grid, read, sharp in self._focus():
            self._mark(grid, read & ~sharp)
            self._weights.append(weights := grid.share * sharp)
            covered = sliding_window_view(np.pad(weights, self._across - 1), self._taper.shape)
            share = covered.mean((2, 3))
            chosen = self._chosen(weights, share)
            self._numbers.append(np.where(chosen, count + chosen.cumsum().reshape(chosen.shape) - 1, -1))
            count += int(chosen.sum())
            centres.append(grid.origin_um + (np.argwhere(chosen) + 1 - self._across / 2) * tiling.step_um)
            shares.append(share[chosen])
            totals.append((covered[chosen] * self._taper).sum((1, 2)))
            pieces.append(np.full(len(shares[-1]), grid.piece))
        self._totals = np.concatenate(totals)
        self.centres_um: NDArray[np.float64] = np.concatenate(centres)
        self.share: NDArray[np.float32] = np.concatenate(shares)
        """Of each window, what is tissue in focus."""
        self.pieces: NDArray[np.intp] = np.concatenate(pieces)
        """As `Tissue.pieces` numbers them."""
        if not tiling.follow_tissue:
            self.pieces = np.array([tiles.piece_at(centre) for centre in self.centres_um], np.intp)

    def __len__(self) -> int:
        return len(self.share)

    def pool(self, of_row: Callable[[int], NDArray[np.float32]]) -> NDArray[np.float32]:
        """(windows, width): the mean over each window's tissue, its rim counting less. One row is held at a time.

        `of_row` gives what an encoder made of a row's pixels: (tiles, cells, cells, width), or (tiles, width).
        """

        def as_they_lie(row: int) -> NDArray[np.float32]:
            values = of_row(row)
            if self._cells == 1:
                return values
            turns = self._measures[self._encoded[:, 0] == row][:, 0, 0, TURN].astype(bool).tolist()
            return np.stack([Turn(*turn).undo(cells) for turn, cells in zip(turns, values, strict=True)])

        return self._pool(as_they_lie)

    def looks(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each window's mean optical density, (windows, 3), and its sharpness."""
        pooled = self._pool(lambda row: self._measures[self._encoded[:, 0] == row])
        return pooled[:, DENSITY], pooled[:, SHARPNESS]

    def _pool(self, of_row: Callable[[int], NDArray[np.float32]]) -> NDArray[np.float32]:
        tiles, cells, pooled = self._tiles, self._cells, np.empty((0, 0), np.float32)
        for row in np.unique(self._encoded[:, 0]).tolist():
            values, number = of_row(row), tiles.grid_of_row[row]
            if not pooled.size:
                pooled = np.zeros((len(self), values.shape[-1]), np.float32)
            columns = self._encoded[self._encoded[:, 0] == row, 1]
            tile, down, along = np.indices((len(columns), cells, cells)).reshape(3, -1)
            y, x = (row - tiles.first_rows[number]) * cells + down, columns[tile] * cells + along
            values, weights = values.reshape(len(tile), -1), self._weights[number][y, x]
            for lower, further in product(range(self._across), repeat=2):
                windows = self._numbers[number][y + lower, x + further]
                used = (windows >= 0) & (weights > 0)
                parts = self._taper[lower, further] * weights[used] / self._totals[windows[used]]
                pooled[windows[used]] += parts[:, np.newaxis] * values[used]
        return pooled

    def _focus(self) -> Iterator[tuple[Grid, Mask, Mask]]:
        """For each grid, the cells that were read, and those of them that are in focus."""
        tiles, cells, measures = self._tiles, self._cells, self._measures
        read, sharp = np.zeros((2, *tiles.share.shape, cells, cells), bool)
        read[tuple(tiles.positions.T)] = sharp[tuple(self._encoded.T)] = True
        if cells > 1:
            stained = measures[..., DENSITY][..., 1] > _STAINED
            sharp[tuple(self._encoded.T)] = ~stained | (measures[..., SHARPNESS] >= MIN_SHARPNESS)
        for grid, first in zip(tiles.grids, tiles.first_rows, strict=True):
            own = np.s_[first : first + grid.share.shape[0] // cells, : grid.share.shape[1] // cells]
            yield (
                grid,
                read[own].swapaxes(1, 2).reshape(grid.share.shape),
                sharp[own].swapaxes(1, 2).reshape(grid.share.shape),
            )

    def _mark(self, grid: Grid, blurred: Mask) -> None:
        tissue, step = self._tiles.tissue, self._tiles.tiling.step_um
        reach = np.array([[-0.5], [1.5]] if self._cells > 1 else [[0], [1]])  # A cell that is half blurred looks sharp.
        for cell in np.argwhere(blurred):
            corners = (grid.origin_um + step * (cell + reach)) / OVERVIEW_MPP
            (top, left), (bottom, right) = corners.round().astype(int).clip(0)
            box = np.s_[top:bottom, left:right]
            self.blurred[box] |= tissue.mask[box] & (tissue.pieces[box] == grid.piece if grid.piece else True)

    def _over_windows(self, cells: NDArray[np.float32], reduce: Callable[..., Any]) -> NDArray[np.float32]:
        return np.asarray(reduce(sliding_window_view(cells, (self._across,) * 2), axis=(2, 3)))

    def _chosen(self, weights: NDArray[np.float32], share: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Those with enough tissue and, where tissue is too narrow for that, the fullest that cover it."""
        fullest = np.where(weights > 0, self._over_windows(share, np.max), np.inf)
        needed = np.where(fullest < _ENOUGH_TISSUE, _NEARLY_BEST * fullest, _ENOUGH_TISSUE)
        least = self._over_windows(np.pad(needed, self._across - 1, constant_values=np.inf), np.min)
        return np.asarray(share >= np.maximum(least, MIN_TISSUE))
