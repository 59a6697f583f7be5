"""Why a slide is not H&E, if it is not."""

import cv2

from pathio.slide.colours import Colours
from pathio.slide.glass import WHITE
from pathio.slide.overview import Mask, area_mm2
from pathio.slide.record import RGB

_LEAST_STAINED_MM2 = 0.025


def dark_field(overview: RGB) -> str | None:
    """Black fill also makes a slide dark, but what was scanned is then bright in every colour."""
    dark, bright, white = (
        cv2.countNonZero(cv2.inRange(overview, low, high))
        for low, high in (((0, 0, 0), (59, 39, 39)), ((70, 70, 70), WHITE), ((254, 254, 254), WHITE))
    )
    lit = overview.size // 3 - dark - white
    is_dark = dark > 0.2 * (dark + lit) and bright - white <= 0.5 * lit
    return "its background is dark, as in fluorescence" if is_dark else None


def other_stain(colours: Colours, where: Mask) -> str | None:
    stained, pink, brown = (area_mm2(kind & where) for kind in (colours.stained, colours.pink, colours.brown))
    if stained < _LEAST_STAINED_MM2:
        return "it has no colour" if (colours.grey & where).mean() > 0.1 else None
    if brown > 0.2 * stained:
        return "it is stained brown, as in immunohistochemistry"
    return "its stain has little eosin" if pink < 0.5 * stained else None
