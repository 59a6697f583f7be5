"""Overlapping windows, pooled from the cells of tiles across their borders, so that no pixel is encoded twice."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pathio.slide.tiles import MIN_TISSUE, SlideTiles

_ENOUGH_TISSUE = 0.3
"""A window with less says little that a fuller one nearby does not."""
_NEARLY_BEST = 0.9


class Windows:
    """The windows over the tiles that were encoded. With a stride of one tile, they are those tiles."""

    def __init__(self, tiles: SlideTiles, encoded: NDArray[np.intp]) -> None:
        """`encoded` is (tiles, 2): those of `tiles.positions` that are in focus, in the same order."""
        self._tiles, self._encoded, tiling = tiles, encoded, tiles.tiling
        self._cells, self._across = tiling.cells or 1, round(tiling.side_um / tiling.step_um)
        seen = np.zeros(tiles.share.shape, bool)
        seen[tuple(encoded.T)] = True
        self._numbers: list[NDArray[np.intp]] = []
        """For each grid, the number of the window that ends at each cell, or -1."""
        centres, shares, pieces, count = [np.empty((0, 2))], [np.empty(0, np.float32)], [np.empty(0, int)], 0
        for grid, first in zip(tiles.grids, tiles.first_rows, strict=True):
            rows, columns = (n // self._cells for n in grid.share.shape)
            weights = grid.share * seen[first : first + rows, :columns].repeat(self._cells, 0).repeat(self._cells, 1)
            share = self._over_windows(np.pad(weights, self._across - 1), np.mean)
            chosen = self._chosen(weights, share)
            self._numbers.append(np.where(chosen, count + chosen.cumsum().reshape(chosen.shape) - 1, -1))
            count += int(chosen.sum())
            centres.append(grid.origin_um + (np.argwhere(chosen) + 1 - self._across / 2) * tiling.step_um)
            shares.append(share[chosen])
            pieces.append(np.full(len(shares[-1]), grid.piece))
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
        """(windows, width): the mean over each window's tissue. Only one row of tiles is held at a time.

        `of_row` gives the encoded tiles of a row, as (tiles, cells, cells, width) or, if they are even, (tiles, width).
        """
        tiles, cells, pooled = self._tiles, self._cells, np.empty((0, 0), np.float32)
        for row in np.unique(self._encoded[:, 0]).tolist():
            values, number = of_row(row), tiles.grid_of_row[row]
            if not pooled.size:
                pooled = np.zeros((len(self), values.shape[-1]), np.float32)
            columns = self._encoded[self._encoded[:, 0] == row, 1]
            tile, down, along = np.indices((len(columns), cells, cells)).reshape(3, -1)
            y, x = (row - tiles.first_rows[number]) * cells + down, columns[tile] * cells + along
            values = values[tile] if values.ndim == 2 else values.reshape(len(tile), -1)
            weights = tiles.grids[number].share[y, x] / self._across**2
            for lower, further in product(range(self._across), repeat=2):
                windows = self._numbers[number][y + lower, x + further]
                used = (windows >= 0) & (weights > 0)
                pooled[windows[used]] += (weights[used] / self.share[windows[used]])[:, np.newaxis] * values[used]
        return pooled

    def _over_windows(self, cells: NDArray[np.float32], reduce: Callable[..., Any]) -> NDArray[np.float32]:
        return np.asarray(reduce(sliding_window_view(cells, (self._across,) * 2), axis=(2, 3)))

    def _chosen(self, weights: NDArray[np.float32], share: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Those with enough tissue and, where tissue is too narrow for that, the fullest that cover it."""
        fullest = np.where(weights > 0, self._over_windows(share, np.max), np.inf)
        needed = np.where(fullest < _ENOUGH_TISSUE, _NEARLY_BEST * fullest, _ENOUGH_TISSUE)
        least = self._over_windows(np.pad(needed, self._across - 1, constant_values=np.inf), np.min)
        return np.asarray(share >= np.maximum(least, MIN_TISSUE))
