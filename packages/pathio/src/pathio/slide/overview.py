"""Masks at the scale of a slide's overview, with their sizes in micrometres."""

import cv2
import numpy as np
from numpy.typing import NDArray

OVERVIEW_MPP = 8.0

Mask = NDArray[np.bool_]


def area_mm2(mask: Mask) -> float:
    return np.count_nonzero(mask) * (OVERVIEW_MPP / 1000) ** 2


def disc(across_um: float) -> NDArray[np.uint8]:
    """Unlike OpenCV's ellipse, it is the same when turned."""
    radius = across_um / OVERVIEW_MPP / 2
    steps = np.arange(-int(radius), int(radius) + 1)
    return np.asarray(np.hypot(steps[:, np.newaxis], steps) <= radius, np.uint8)


def grown(mask: Mask, by_um: float) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _square(by_um)).view(bool)


def shrunk(mask: Mask, by_um: float) -> Mask:
    return cv2.erode(mask.view(np.uint8), _square(by_um)).view(bool)


def without_small(mask: Mask, area_um2: float) -> Mask:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    large: Mask = (statistics[:, cv2.CC_STAT_AREA] * OVERVIEW_MPP**2 >= area_um2).take(np.asarray(labels, np.int32))
    return mask & large


def _square(reach_um: float) -> NDArray[np.uint8]:
    return np.ones((2 * round(reach_um / OVERVIEW_MPP) + 1,) * 2, np.uint8)
