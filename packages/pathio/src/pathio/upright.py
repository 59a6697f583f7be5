"""One of a square's eight orientations, chosen by its own content, so that how tissue lies changes no feature."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

_SIDE = 16
_PLACES = (np.arange(_SIDE) - (_SIDE - 1) / 2) / _SIDE
# Both fade towards the border, so that a shift of a pixel seldom changes the choice. Whole numbers sum exactly.
_ODD = np.round(1000 * np.sin(2 * np.pi * _PLACES)).astype(np.int64)
_EVEN = np.round(1000 * np.cos(np.pi * _PLACES)).astype(np.int64)


class Turn(NamedTuple):
    """Flips, and then an exchange, of an array's first two axes."""

    flip_rows: bool = False
    flip_columns: bool = False
    transpose: bool = False

    @classmethod
    def to_upright(cls, patch: NDArray[np.uint8]) -> "Turn":
        """Upright, a patch is brighter below than above, and by less than that, brighter right than left."""
        small = cv2.resize(patch, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        brightness = small.reshape(_SIDE, _SIDE, -1).sum(2, np.int64)
        down, across = int(_ODD @ brightness @ _EVEN), int(_EVEN @ brightness @ _ODD)
        return cls(down < 0, across < 0, abs(down) < abs(across))

    def apply(self, patch: NDArray[np.uint8]) -> NDArray[np.uint8]:
        turned: Any = patch  # OpenCV moves a pixel's channels together, many times as fast as NumPy.
        if self.flip_rows or self.flip_columns:
            turned = cv2.flip(turned, -1 if self.flip_rows and self.flip_columns else int(self.flip_columns))
        return np.reshape(cv2.transpose(turned) if self.transpose else turned, patch.shape)

    def undo(self, cells: NDArray[np.float32]) -> NDArray[np.float32]:
        """Put what was found in the turned patch, as (rows, columns, ...), back where it lies."""
        cells = cells.swapaxes(0, 1) if self.transpose else cells
        return cells[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
