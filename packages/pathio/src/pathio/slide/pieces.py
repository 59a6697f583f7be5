"""The pieces of tissue on a slide: its cores, and the levels of each."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.slide.overview import Mask, box, grown

_WIDEST_BREAK_UM = 200
"""Fragments of one core lie closer than this. Cores and levels are laid further apart."""


def find_pieces(tissue: Mask) -> NDArray[np.int32]:
    """Each pixel's piece, counted from 1 in reading order, and 0 off the tissue."""
    pieces, near = np.zeros(tissue.shape, np.int32), box(tissue, _WIDEST_BREAK_UM)
    joined = grown(tissue[near], _WIDEST_BREAK_UM / 2)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(joined.view(np.uint8))
    numbers = np.zeros(count, np.int32)
    numbers[1 + _reading_order(np.asarray(boxes[1:, :4], np.int32))] = np.arange(1, count)
    pieces[tissue] = numbers[np.asarray(labels, np.int32)[tissue[near]]]
    return pieces


def _reading_order(boxes: NDArray[np.int32]) -> NDArray[np.intp]:
    """A line of text is the highest box that is left, and all whose middles lie above its foot."""
    left, top, _, height = boxes.T
    lines = np.full(len(boxes), -1)
    for first in np.argsort(top, kind="stable"):
        if lines[first] < 0:
            lines[(lines < 0) & (top + height / 2 < top[first] + height[first])] = top[first]
    return np.lexsort((left, lines))
