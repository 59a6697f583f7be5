"""Focus, as detail of one or two micrometres over detail of several, in any strength of stain."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.grid import PATCH_PX
from pathio.slide.record import RGB

MIN_SHARPNESS = 0.3
"""Sharp scans measure 0.4 to 0.8; blurred by 3 um or more, under 0.3."""
_FLAT = 0.1
"""Grey levels of detail that count as none."""


def sharpness(tile: RGB, tile_um: float = PATCH_PX, cells: int = 1) -> tuple[float, NDArray[np.float32]]:
    """Of the whole tile, and of each of its (cells, cells)."""
    green = tile[..., 1].astype(np.float32)
    if tile_um < len(green):
        green = np.asarray(cv2.resize(green, (round(tile_um),) * 2, interpolation=cv2.INTER_AREA), np.float32)
    # Finer bands than these hold mostly sensor noise once a tile is blurred, and would make it look sharp.
    # The bands lie between blurs of 1.2, 2 and 5 um. After the first, every other pixel is enough.
    fine = np.ascontiguousarray(cv2.GaussianBlur(green, (7, 7), 1.2)[::2, ::2])
    middle = cv2.GaussianBlur(fine, (5, 5), math.sqrt(2**2 - 1.2**2) / 2)
    coarse = cv2.GaussianBlur(middle, (15, 15), math.sqrt(5**2 - 2**2) / 2)
    small, large = (
        cv2.resize(np.square(cv2.subtract(*band)), (cells, cells), interpolation=cv2.INTER_AREA)
        for band in ((fine, middle), (middle, coarse))
    )
    whole = math.sqrt(small.mean()) / (math.sqrt(large.mean()) + _FLAT)
    return whole, np.asarray(np.sqrt(small) / (np.sqrt(large) + _FLAT), np.float32)
