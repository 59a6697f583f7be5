"""Where a slide has H&E tissue, as against glass, pen and dust, from its colours at low power."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.slide.record import RGB, Slide

OVERVIEW_MPP = 8.0
MAX_AREA_MM2 = 10_000
"""Twice a double-width glass slide."""
_SMALLEST_FRAGMENT_UM2 = 2_500
_LARGEST_LUMEN_UM2 = 30_000

Mask = NDArray[np.bool_]
Segmenter = Callable[[RGB], Mask]
"""From an overview at `OVERVIEW_MPP` to its tissue."""


@dataclass(frozen=True, eq=False)
class Tissue:
    overview: RGB
    mask: Mask
    not_he: str | None
    """Why the slide is not H&E, if it is not."""

    @property
    def area_mm2(self) -> float:
        return float(self.mask.sum() * (OVERVIEW_MPP / 1000) ** 2)


def find_tissue(slide: Slide, segmenter: Segmenter | None = None) -> Tissue:
    if slide.size_um.prod() > MAX_AREA_MM2 * 1e6:
        height, width = slide.size_um / 1000
        raise PathioError(f"{slide.path}: would be {width:.0f} x {height:.0f} mm. Give its true pixel size with `mpp`.")
    overview = slide.overview(OVERVIEW_MPP)
    colours = _Colours(overview)
    return Tissue(overview, segmenter(overview) if segmenter else colours.tissue(), colours.not_he())


class _Colours:
    def __init__(self, overview: RGB) -> None:
        red, green, blue = (channel.astype(np.int16) for channel in cv2.split(_white_balanced(overview)))
        brightest, darkest = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
        chroma = brightest - darkest
        # Both stains absorb green most, so H&E is never greener than it is red, and never without any green.
        pen = ((green > red + 8) & (chroma > 25)) | ((blue > red + 75) & (red < green + 25))
        pen |= (brightest < 90) & (chroma < 20)
        pen |= (red > blue + 90) & (blue < green + 15) & (green < 70)
        self.dark = (green < 40) & (red < 60)
        self.glass = darkest > 190
        self.grey = (chroma < 12) & (brightest < 215) & ~self.dark
        self.stained = (chroma >= 12) & (darkest < 230) & ~_grown(pen, 3)
        self.pink = self.stained & (red > green + 8) & (blue > green - 6) & (4 * (red - green) > blue - green)
        self.brown = self.stained & (red > green + 8) & (green > blue + 12)

    def tissue(self) -> Mask:
        closed = cv2.morphologyEx(self.pink.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        solid = _without_small(closed.astype(bool), _SMALLEST_FRAGMENT_UM2)
        return ~_without_small(~solid, min(_LARGEST_LUMEN_UM2, 0.5 * solid.sum() * OVERVIEW_MPP**2))

    def not_he(self) -> str | None:
        stained, pink = np.count_nonzero(self.stained), np.count_nonzero(self.pink)
        if self.dark.mean() > max(0.2, 3 * self.glass.mean(), 5 * self.pink.mean()):
            return "its background is dark, as in fluorescence"
        if stained * OVERVIEW_MPP**2 < 10 * _SMALLEST_FRAGMENT_UM2:
            return "it has no colour" if self.grey.mean() > 0.1 else None
        if np.count_nonzero(self.brown) > 0.2 * stained:
            return "it is stained brown, as in immunohistochemistry"
        return "its stain has little eosin" if pink < 0.5 * stained else None


def _white_balanced(overview: RGB) -> RGB:
    """Scaled so that the glass is white, if any is seen. Pure white is area that was never scanned."""
    sample = overview[::4, ::4].reshape(-1, 3)
    glass = sample[(sample.min(1) > 190) & (sample.min(1) < 254) & (np.ptp(sample, axis=1) < 22)]
    if len(glass) < 0.1 * len(sample):
        return overview
    table = np.arange(256)[:, np.newaxis] * (255 / np.median(glass, axis=0))
    return np.asarray(cv2.LUT(overview, table.clip(0, 255).astype(np.uint8)[np.newaxis]), np.uint8)


def _grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), np.ones((pixels, pixels), np.uint8)).astype(bool)


def _without_small(mask: Mask, area_um2: float) -> Mask:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    large: Mask = (statistics[:, cv2.CC_STAT_AREA] * OVERVIEW_MPP**2 >= area_um2).take(np.asarray(labels, np.int32))
    return mask & large
