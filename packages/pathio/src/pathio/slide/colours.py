"""What each pixel of a white-balanced overview looks like: its stain, its optical density and its texture."""

from collections.abc import Sequence

import cv2
import numpy as np

from pathio.slide.overview import Grey, Mask, local_mean
from pathio.slide.record import RGB

DENSITY = 64
"""The 8-bit value of an optical density of 1, in natural logarithms."""
OPAQUE = 2.3
"""A green density through which no texture can be seen."""
INK_TEXTURE, TISSUE_TEXTURE = 15, 35
_DENSITIES = np.rint(-DENSITY * np.log(np.maximum(np.arange(256), 5) / 255)).astype(np.uint8)
_NOISE = 0.4
"""Grey levels of detail that count as none."""

Weights = tuple[float, float, int]
"""Of red, green and blue."""


class Colours:
    """All in 8 bits, where OpenCV takes a few milliseconds for a whole slide."""

    def __init__(self, rgb: RGB, is_fine: bool) -> None:
        """`is_fine` says that the scan is finer than its overview. Otherwise a lack of texture means nothing."""
        self.rgb, self.is_fine = rgb, is_fine
        red, green, blue = planes = [np.asarray(plane, np.uint8) for plane in cv2.split(rgb)]
        darkest, brightest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
        self.stained: Mask = (cv2.subtract(brightest, darkest) >= 12) & (darkest < 230)
        self.grey: Mask = ~self.stained & (brightest < 215)
        # Both stains absorb green most, so H&E is never greener than it is red, and never without any green.
        reddish = self.stained & _exceeds(planes, (1, -1, 0), 8)
        self.pink = reddish & _exceeds(planes, (0, -1, 1), -6) & _exceeds(planes, (4, -3, -1), 0)
        self.brown = reddish & _exceeds(planes, (0, 1, -1), 12)
        self._soft = [local_mean(plane, 8) for plane in planes]
        self.densities = [_density(plane) for plane in self._soft]
        """Of red, green and blue, over 24 um."""
        self.green_density = _density(green)
        """Of each pixel alone."""
        # A median keeps edges, so the rim of a pen stroke is no texture.
        fifths = np.asarray(cv2.convertScaleAbs(cv2.absdiff(green, cv2.medianBlur(green, 5)), alpha=5), np.uint8)
        detail = cv2.addWeighted(local_mean(fifths, 32), 1, fifths, 0, -5 * _NOISE)
        self.texture = np.asarray(cv2.divide(detail, local_mean(green, 32), scale=200), np.uint8)
        """Detail of 8 to 16 um, in thousandths of the brightness. Tissue has 40 to 200, and ink mostly under 20."""

    def brighter(self, weights: Weights, than: float) -> Mask:
        """Where a weighted sum of the colours, over 24 um, is above a limit."""
        return _exceeds(self._soft, weights, than)

    def denser(self, weights: Weights, than: float = 0) -> Mask:
        """The same of their optical densities."""
        return _exceeds(self.densities, weights, than * DENSITY)


def _density(plane: Grey) -> Grey:
    return np.asarray(cv2.LUT(plane, _DENSITIES), np.uint8)


def _exceeds(planes: Sequence[Grey], weights: Weights, limit: float) -> Mask:
    match [(plane, weight) for plane, weight in zip(planes, weights, strict=True) if weight]:
        case [(plane, 1)]:
            return plane > int(limit)
        case [first, second]:
            return np.asarray(cv2.addWeighted(*first, *second, -limit) > 0)
    total = cv2.addWeighted(planes[0], weights[0], planes[1], weights[1], -limit, dtype=cv2.CV_16S)
    return np.asarray(total > planes[2] * np.int16(-weights[2]))
