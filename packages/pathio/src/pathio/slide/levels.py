"""A slide's reader, made from a way to crop each level of its pyramid."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.slide.colour import as_rgb
from pathio.slide.record import RGB

Crop = Callable[[int, slice, slice], NDArray[Any]]
"""(level, rows, columns), always inside the level, to (y, x) or (y, x, colours)."""


def level_reader(
    shapes: Sequence[tuple[int, ...]], downsamples: Sequence[float], crop: Crop
) -> Callable[[int, tuple[float, float], tuple[int, int]], RGB]:
    def read(level: int, corner: tuple[float, float], size: tuple[int, int]) -> RGB:
        top, left = (round(px / downsamples[level]) for px in corner)
        y0, y1 = max(top, 0), min(top + size[0], shapes[level][0])
        x0, x1 = max(left, 0), min(left + size[1], shapes[level][1])
        rgb = np.full((*size, 3), 255, np.uint8)
        if y1 > y0 and x1 > x0:
            rgb[y0 - top : y1 - top, x0 - left : x1 - left] = as_rgb(crop(level, slice(y0, y1), slice(x0, x1)))
        return rgb

    return read
