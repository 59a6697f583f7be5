"""Where a slide has H&E tissue, as against glass, pen and dust, from its colours at low power."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.slide.coverage import SMALLEST_FOCUS_UM, Coverage
from pathio.slide.overview import OVERVIEW_MPP as OVERVIEW_MPP
from pathio.slide.overview import Mask, area_mm2, grown, without_small
from pathio.slide.pieces import find_pieces
from pathio.slide.record import RGB, Slide

MAX_AREA_MM2 = 10_000
"""Twice a double-width glass slide."""
_SMALLEST_FRAGMENT_UM2 = 2_500
_LARGEST_LUMEN_UM2 = 30_000

Segmenter = Callable[[RGB], Mask]
"""From an overview at `OVERVIEW_MPP` to its tissue."""


@dataclass(frozen=True, eq=False)
class Tissue:
    overview: RGB
    mask: Mask
    """The tissue that can be assessed."""
    not_he: str | None
    """Why the slide is not H&E, if it is not."""
    unseen: Mapping[str, Mask]
    """The tissue that cannot, by cause: `missing`, `ink`, `fold` and `too_pale`. No two masks overlap."""
    glass: tuple[float, float, float]
    """The red, green and blue of bare glass. White if none is seen."""
    clutter: Mask
    """Neither glass nor tissue that can be assessed: ink that hides what is under it, and unscanned areas."""

    @property
    def area_mm2(self) -> float:
        return area_mm2(self.mask)

    @cached_property
    def pieces(self) -> NDArray[np.int32]:
        """The core or level of each pixel of tissue, seen or unseen: from 1 in reading order, and 0 elsewhere."""
        return find_pieces(np.logical_or.reduce([self.mask, *self.unseen.values()]))

    def coverage(self, more: Mapping[str, Mask] | None = None, focus_um: float = SMALLEST_FOCUS_UM) -> Coverage:
        """`more` has further causes, such as `blur`. They count only where there is tissue."""
        further = {cause: mask & self.mask for cause, mask in (more or {}).items()}
        return Coverage.of(self.mask, {**self.unseen, **further}, focus_um)


def find_tissue(slide: Slide, segmenter: Segmenter | None = None) -> Tissue:
    if slide.size_um.prod() > MAX_AREA_MM2 * 1e6:
        height, width = slide.size_um / 1000
        raise PathioError(f"{slide.path}: would be {width:.0f} x {height:.0f} mm. Give its true pixel size with `mpp`.")
    overview = slide.overview(OVERVIEW_MPP)
    colours = _Colours(overview)
    mask, none = segmenter(overview) if segmenter else colours.tissue(), np.zeros(overview.shape[:2], bool)
    unseen = dict.fromkeys(("missing", "ink", "fold", "too_pale"), none)
    return Tissue(overview, mask, colours.not_he(), unseen, (255.0, 255.0, 255.0), none)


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
        self.stained = (chroma >= 12) & (darkest < 230) & ~grown(pen, 8)
        self.pink = self.stained & (red > green + 8) & (blue > green - 6) & (4 * (red - green) > blue - green)
        self.brown = self.stained & (red > green + 8) & (green > blue + 12)

    def tissue(self) -> Mask:
        closed = cv2.morphologyEx(self.pink.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        solid = without_small(closed.astype(bool), _SMALLEST_FRAGMENT_UM2)
        return ~without_small(~solid, min(_LARGEST_LUMEN_UM2, 0.5 * solid.sum() * OVERVIEW_MPP**2))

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
