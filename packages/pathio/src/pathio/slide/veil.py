"""Seeing through a marker's stroke. Its ink is a filter on the coverslip, so the light that it took can be put back."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathio.slide.colours import DENSITY, INK_TEXTURE, OPAQUE, Colours
from pathio.slide.overview import OVERVIEW_MPP, Mask, box, closed, grown, local_mean, opened, quantile, square, touching
from pathio.slide.record import RGB

_SHORTEST_STROKE_UM = 2_500
"""A stroke is drawn around what matters. Anything shorter may be a dab on the very focus, and is never trusted."""
_DENSEST_RED = 2.7
_HUE_UM = 200


@dataclass(frozen=True, eq=False)
class Veil:
    mask: Mask
    """The tissue that is seen through ink."""
    density: NDArray[np.uint8]
    """The ink's own, in red, green and blue, as `Colours` counts it."""

    def lifted(self, rgb: RGB, corner_um: ArrayLike, mpp: float) -> RGB:
        """Pixels read from that corner of the slide, as they would be without the ink."""
        top, left = (np.add(corner_um, mpp / 2) / OVERVIEW_MPP - 0.5).tolist()
        scale, (height, width, _) = mpp / OVERVIEW_MPP, rgb.shape
        rows, columns = (
            slice(max(int(at), 0), max(int(at + n * scale) + 2, 0)) for at, n in ((top, height), (left, width))
        )
        if not (near := self.density[rows, columns]).any():
            return rgb
        to_overview = np.array([[scale, 0, left - columns.start], [0, scale, top - rows.start]])
        gain = cv2.warpAffine(
            np.exp(near / np.float32(DENSITY)),
            to_overview,
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray(cv2.convertScaleAbs(rgb * gain), np.uint8)


def find_veil(colours: Colours, ink: Mask, under: Mask, tissue: Mask) -> Veil:
    """The part of `under` that is beneath a long stroke of blue or green, and keeps its light and texture."""
    veil = Veil(np.zeros_like(ink), np.zeros(colours.rgb.shape, np.uint8))
    if not under.any() or not tissue.any() or not (under := under & _strokes(ink)).any():
        return veil
    near = box(under, _HUE_UM)
    under, planes = under[near], [plane[near] for plane in colours.densities]
    usual = [quantile(plane, tissue) for plane in colours.densities]
    clear = under & (local_mean(planes[0], 16) < _DENSEST_RED * DENSITY)
    clear &= local_mean(planes[1], 16) < OPAQUE * DENSITY
    if colours.is_fine:
        clear &= closed(colours.texture[near] > INK_TEXTURE, 48)
    # H&E absorbs little red, so red tells how thick the ink is. Its hue is taken from a wider area.
    at = np.nonzero(grown(clear, 16) & ink[near])
    red, green, blue = (
        cv2.blur(np.subtract(plane, level, dtype=np.float32) * under, square(_HUE_UM).shape)[at]
        for plane, level in zip(planes, usual, strict=True)
    )
    hue = np.array([red, green, blue]) / np.maximum(red, 1e-3)
    clear[at] &= (hue[1:].max(0) < 1.1) & (hue[1:].min(0) < 0.75)  # Black is a pigment, and scatters.
    veil.mask[near] = opened(clear, 16)
    thickness = (cv2.medianBlur(planes[0], 3)[at] - usual[0]) * grown(veil.mask[near], 16)[at]
    veil.density[near][at] = (thickness * hue.clip(0, 1.1)).clip(0, 255).round().T
    return veil


def _strokes(ink: Mask) -> Mask:
    long = np.zeros(ink.shape, np.uint8)
    for outline in cv2.findContours(ink.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if 2 * cv2.minEnclosingCircle(outline)[1] * OVERVIEW_MPP >= _SHORTEST_STROKE_UM:
            cv2.drawContours(long, [outline], 0, (1,))
    return touching(ink, long.view(bool))
