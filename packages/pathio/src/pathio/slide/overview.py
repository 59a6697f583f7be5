"""Masks at the scale of a slide's overview, with their sizes in micrometres."""

import cv2
import numpy as np
from numpy.typing import NDArray

OVERVIEW_MPP = 8.0

Mask = NDArray[np.bool_]
Grey = NDArray[np.uint8]


def area_mm2(mask: Mask) -> float:
    return int(np.count_nonzero(mask)) * (OVERVIEW_MPP / 1000) ** 2


def disc(across_um: float) -> NDArray[np.uint8]:
    """Unlike OpenCV's ellipse, it is the same when turned."""
    radius = across_um / OVERVIEW_MPP / 2
    steps = np.arange(-int(radius), int(radius) + 1)
    return np.asarray(np.hypot(steps[:, np.newaxis], steps) <= radius, np.uint8)


def grown(mask: Mask, by_um: float) -> Mask:
    return cv2.dilate(mask.view(np.uint8), square(by_um)).view(bool)


def shrunk(mask: Mask, by_um: float) -> Mask:
    return cv2.erode(mask.view(np.uint8), square(by_um)).view(bool)


def closed(mask: Mask, reach_um: float) -> Mask:
    return shrunk(grown(mask, reach_um), reach_um)


def opened(mask: Mask, reach_um: float) -> Mask:
    return grown(shrunk(mask, reach_um), reach_um)


def local_mean(values: Grey, reach_um: float) -> Grey:
    return np.asarray(cv2.blur(values, square(reach_um).shape), np.uint8)


def local_share(mask: Mask, reach_um: float) -> Grey:
    """Out of 255."""
    return local_mean(mask.view(np.uint8) * np.uint8(255), reach_um)


def quantile(values: cv2.typing.MatLike, where: Mask, share: float = 0.5) -> float:
    """Of 8-bit values; 0 of none."""
    counts = cv2.calcHist([values], [0], where.view(np.uint8), [256], [0, 256]).cumsum(dtype=np.float64)
    return float(np.searchsorted(counts, share * counts[-1]))


def box(mask: Mask, margin_um: float = 0) -> tuple[slice, slice]:
    """All of `mask`, so that work on a few strokes or cores need not cover the slide."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    margin = max(1, round(margin_um / OVERVIEW_MPP))  # OpenCV refuses an empty image.
    return np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]


class Regions:
    """The connected parts of a mask."""

    def __init__(self, mask: Mask) -> None:
        self._mask, self._box = mask, box(mask)
        self._count, labels = cv2.connectedComponents(mask[self._box].view(np.uint8))
        self._labels = np.asarray(labels[mask[self._box]], np.intp)

    def area_um2(self, within: Mask | None = None) -> NDArray[np.float64]:
        """Of each region, or of its part that lies `within`."""
        labels = self._labels if within is None else self._labels[within[self._box][self._mask[self._box]]]
        return np.bincount(labels, minlength=self._count).astype(np.float64) * OVERVIEW_MPP**2

    def only(self, chosen: Mask) -> Mask:
        """`chosen` says for each region whether to keep it."""
        kept = np.zeros_like(self._mask)
        kept[self._box][self._mask[self._box]] = chosen[self._labels]
        return kept


def without_small(mask: Mask, area_um2: float) -> Mask:
    regions = Regions(mask)
    return regions.only(regions.area_um2() >= area_um2)


def touching(mask: Mask, seeds: Mask) -> Mask:
    regions = Regions(mask)
    return regions.only(regions.area_um2(seeds) > 0)


def without_holes(mask: Mask, area_um2: float) -> Mask:
    """Holes under that area are filled."""
    filled, near = mask.copy(), box(mask, 2 * area_um2**0.5)
    filled[near] = ~without_small(~mask[near], area_um2)
    return filled


def square(reach_um: float) -> NDArray[np.uint8]:
    return np.ones((2 * round(reach_um / OVERVIEW_MPP) + 1,) * 2, np.uint8)
