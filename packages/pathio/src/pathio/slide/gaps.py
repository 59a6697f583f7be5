"""Where a slide's file holds no pixels: tiles that were never written, and pixels that are transparent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]
_PIECE_PX = 2048


@dataclass(frozen=True)
class Gaps:
    """A grid of cells, True where the file holds nothing. Lengths are in full-resolution pixels, as (y, x)."""

    cells: NDArray[np.bool_]
    cell_px: tuple[float, float]

    def at(self, y_px: NDArray[np.float64], x_px: NDArray[np.float64]) -> NDArray[np.bool_]:
        """At each crossing of these rows and columns."""
        rows, columns = (
            np.minimum(px // side, count - 1).astype(int)
            for px, side, count in zip((y_px, x_px), self.cell_px, self.cells.shape, strict=True)
        )
        return np.asarray(self.cells[np.ix_(rows, columns)])


def unwritten_tiles(page: Any, downsample: float) -> Gaps:
    """Of one TIFF page, whose table gives such a tile a length of 0."""
    tall, wide = page.keyframe.tilelength, page.keyframe.tilewidth
    grid = (-(-page.keyframe.imagelength // tall), -(-page.keyframe.imagewidth // wide))
    unwritten = (np.array(page.databytecounts) == 0).reshape(-1, *grid).any(axis=0)
    return Gaps(np.asarray(unwritten), (tall * downsample, wide * downsample))


def transparent(alpha: Callable[[Pair, Pair], NDArray[Any]], shape: Pair, downsample: float, wanted: float) -> Gaps:
    """Of one level, whose opacity is `alpha(corner, size)`, in cells no larger than `wanted`."""
    step = max(1, int(wanted / downsample))
    cells = np.empty([-(-size // step) for size in shape], bool)
    piece = max(1, _PIECE_PX // step)
    for row, column in product(*(range(0, count, piece) for count in cells.shape)):
        top, left = row * step, column * step
        size = min(piece * step, shape[0] - top), min(piece * step, shape[1] - left)
        cells[row : row + piece, column : column + piece] = alpha((top, left), size)[::step, ::step] == 0
    return Gaps(cells, (step * downsample,) * 2)


def levels_seen(downsamples: Sequence[float], wanted: float) -> Iterator[tuple[int, float]]:
    """The levels that a reading at this scale, or any finer one, may come from."""
    return ((level, down) for level, down in enumerate(downsamples) if level == 0 or down <= wanted * 1.02)
