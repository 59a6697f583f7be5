"""The colour of a slide's bare glass, and the areas that a scanner filled instead of imaging."""

import cv2
import numpy as np

from pathio.slide.overview import Mask, grown, opened, quantile, square
from pathio.slide.record import RGB

Colour = tuple[float, float, float]
WHITE = (255.0, 255.0, 255.0)
_FEWEST_PIXELS = 50


def black_fill(overview: RGB) -> Mask:
    """Even a black marker passes more light than this."""
    return opened(cv2.inRange(overview, (0, 0, 0), (8, 8, 8)) > 0, 8)


def white_fill(overview: RGB, glass: Colour) -> Mask:
    """It can be told from glass only if that is darker."""
    if min(glass) > 245:
        return np.zeros(overview.shape[:2], bool)
    return opened(cv2.inRange(overview, (254, 254, 254), WHITE) > 0, 24)


def glass_colour(overview: RGB, unscanned: Mask) -> Colour:
    """Glass is what is even and nearly neutral beside the tissue. Further off, there may be only white fill."""
    red, green, blue = cv2.split(overview)
    darkest, brightest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    clear = (darkest > 130) & (darkest >= cv2.convertScaleAbs(brightest, alpha=0.8))
    even = clear & (cv2.morphologyEx(green, cv2.MORPH_GRADIENT, square(16)) <= 5) & ~unscanned
    beside = even & grown(opened(~clear & ~unscanned, 8), 120)
    for sample in (beside, even):
        if np.count_nonzero(sample) >= _FEWEST_PIXELS:
            return quantile(red, sample), quantile(green, sample), quantile(blue, sample)
    return WHITE


def white_balanced(overview: RGB, glass: Colour) -> RGB:
    return np.asarray(cv2.transform(overview, np.diag(np.divide(255, glass))), np.uint8)
