"""The pieces of tissue on a slide: its cores, and the levels of each."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.slide.overview import Mask, grown

_WIDEST_BREAK_UM = 200
"""Fragments of one core lie closer than this. Cores and levels are laid further apart."""


def find_pieces(tissue: Mask) -> NDArray[np.int32]:
    """Each pixel's piece, counted from 1 in reading order, and 0 off the tissue."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(grown(tissue, _WIDEST_BREAK_UM / 2).view(np.uint8))
    numbers = np.zeros(count, np.int32)
    numbers[1 + _reading_order(np.asarray(boxes[1:, :4], np.int32))] = np.arange(1, count)
    return np.asarray(numbers.take(np.asarray(labels, np.int32)) * tissue, np.int32)


def _reading_order(boxes: NDArray[np.int32]) -> NDArray[np.intp]:
    """A line of text is the highest box that is left, and all whose middles lie above its foot."""
    left, top, _, height = boxes.T
    lines = np.full(len(boxes), -1)
    for first in np.argsort(top, kind="stable"):
        if lines[first] < 0:
            lines[(lines < 0) & (top + height / 2 < top[first] + height[first])] = top[first]
    return np.lexsort((left, lines))
