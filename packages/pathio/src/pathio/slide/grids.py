"""Where tiles lie: on one grid from the scan's corner, or on a grid for each piece of tissue."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.grid import tissue_share
from pathio.slide.overview import OVERVIEW_MPP, Mask
from pathio.slide.record import RGB
from pathio.slide.stain import balancing_table
from pathio.slide.tiling import Tiling
from pathio.slide.tissue import Tissue

_MARGIN_UM = 32
"""Pale rims that the mask leaves out are still part of a piece."""
_FAINTEST = 0.02
"""Glass is never quite even. Less stain than this counts as none."""
_PHASES = 4
_HALF_FULL = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    piece: int
    """0 for a grid over the whole scan."""
    origin_um: NDArray[np.float64]
    share: NDArray[np.float32]
    """Of each cell, what is tissue. Its rows and columns are those of whole tiles."""
    balance: RGB | None = None
    """The table that balances the piece's stain."""


def corner_grid(tissue: Tissue, size_um: NDArray[np.float64], tiling: Tiling) -> Grid:
    rows, columns = ((tiling.cells or 1) * np.ceil(size_um / tiling.tile_um - 1e-9).astype(int)).tolist()
    return Grid(0, np.zeros(2), tissue_share(tissue.mask, (rows, columns), tiling.step_um / OVERVIEW_MPP))


def surroundings(tissue: Tissue) -> NDArray[np.int32]:
    """The piece that each pixel of the overview is in or near, or 0."""
    side = 2 * round(_MARGIN_UM / OVERVIEW_MPP) + 1  # Pieces lie too far apart to meet.
    nearest = cv2.dilate(tissue.pieces.astype(np.float32), np.ones((side, side), np.uint8))
    return np.asarray(nearest, np.int32)


def piece_grids(tissue: Tissue, near: NDArray[np.int32], tiling: Tiling) -> list[Grid]:
    """Each hangs on the centroid of its piece's stain, which the overview gives to a fraction of its pixel."""
    tile, grids = tiling.tile_um / OVERVIEW_MPP, []
    for piece, box in _boxes(near).items():
        own = (near[box] == piece) & ~tissue.clutter[box]
        stain = own * (1 - _FAINTEST - tissue.overview[box][..., 1] / np.float32(tissue.glass[1])).clip(0)
        mask = own & tissue.mask[box]
        if mask.any():
            origin = _fitted_origin(stain if stain.any() else mask.astype(np.float32), tile)
            counts = np.ceil((own.shape - origin) / tile).astype(int) * (tiling.cells or 1)
            share = _means(mask, origin, counts, tiling.step_um / OVERVIEW_MPP)
            colours = tissue.overview[box][mask] * (255 / np.array(tissue.glass, np.float32))
            balance = balancing_table(colours) if tiling.balance_stain else None
            grids.append(Grid(piece, (origin + [side.start for side in box]) * OVERVIEW_MPP, share, balance))
    return grids


def _boxes(labels: NDArray[np.int32]) -> dict[int, tuple[slice, slice]]:
    reach = np.zeros((2, labels.max() + 1, max(labels.shape)), bool)
    for axis, lines in enumerate((labels, labels.T)):
        for number, line in enumerate(lines):
            reach[axis, line, number] = True
    spans = ((n, np.flatnonzero(reach[0, n]), np.flatnonzero(reach[1, n])) for n in range(1, reach.shape[1]))
    return {piece: np.s_[y[0] : y[-1] + 1, x[0] : x[-1] + 1] for piece, y, x in spans if len(y)}


def _fitted_origin(stain: NDArray[np.float32], tile: float) -> NDArray[np.float64]:
    """Of the grids that are whole quarters of a tile from the centroid, the one that needs the fewest tiles."""
    sums = (stain.sum(1, np.float64), stain.sum(0, np.float64))
    centroid = np.array([line @ (np.arange(len(line)) + 0.5) / line.sum() for line in sums])
    step = tile / _PHASES
    first = centroid % step - step - tile
    counts = np.ceil((stain.shape - first) / tile).astype(int) + 1
    quarters = _means(stain, first, counts * _PHASES + _PHASES, step) / stain[stain > 0].mean()

    def tiles(phase: tuple[int, ...]) -> float:
        """Counted smoothly: whole numbers would tie, and leave the choice to chance."""
        shifted = quarters[phase[0] :, phase[1] :][: counts[0] * _PHASES, : counts[1] * _PHASES]
        full = shifted.reshape(counts[0], _PHASES, counts[1], _PHASES).mean((1, 3), np.float64)
        return float((full / (full + _HALF_FULL)).sum())

    return np.asarray(first + step * np.array(min(product(range(_PHASES), repeat=2), key=tiles)))


def _means(
    image: Mask | NDArray[np.float32], origin: NDArray[np.float64], counts: NDArray[np.intp], side: float
) -> NDArray[np.float32]:
    """Over squares whose borders may cut through pixels. Beyond the image there is nothing."""
    total = np.asarray(cv2.integral(image.astype(np.float32), sdepth=cv2.CV_64F))
    for start, count in zip(origin, counts, strict=True):
        borders = (start + side * np.arange(count + 1)).clip(0, len(total) - 1)
        below = np.minimum(borders.astype(int), len(total) - 2)
        at_borders = total[below] + (borders - below)[:, np.newaxis] * (total[below + 1] - total[below])
        total = np.diff(at_borders, axis=0).T
    return np.asarray(total / side**2, np.float32).round(5)
