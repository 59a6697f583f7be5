"""Tissue that is too thick to judge, or that runs into an area which was never scanned."""

import cv2
import numpy as np

from pathio.slide.colours import DENSITY, Colours
from pathio.slide.overview import (
    OVERVIEW_MPP,
    Mask,
    closed,
    grown,
    local_mean,
    opened,
    quantile,
    square,
    touching,
)

_FOLD_DENSITY, _OPAQUE_DENSITY = 1.0, 1.8
_SHORTEST_CUT_UM = 80
_BEYOND_CUT_UM = 200


def folds(colours: Colours, tissue: Mask) -> Mask:
    """Long bands twice as dense as the slide's tissue, and whatever is nearly opaque. Lymphocytes gather in rounds."""
    green = local_mean(colours.green_density, 16)
    thick = green > max(_FOLD_DENSITY * DENSITY, 2 * quantile(green, tissue))
    red = quantile(colours.densities[0], tissue) / DENSITY
    thick = opened(closed(thick & colours.denser((1, 0, 0), 1.7 * red), 8) & tissue, 24)  # Blood absorbs little red.
    if not thick.any():
        return thick
    bands = np.zeros(thick.shape, np.uint8)
    for outline in cv2.findContours(thick.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        length = 2 * cv2.minEnclosingCircle(outline)[1]
        if length * OVERVIEW_MPP > 300 and length**2 > 2.5 * cv2.contourArea(outline):
            cv2.drawContours(bands, [outline], 0, (1,), cv2.FILLED)
    opaque = opened(thick & (green > _OPAQUE_DENSITY * DENSITY), 40)
    return grown(touching(thick, bands.view(bool) | opaque), 8) & tissue


def cut_off(colours: Colours, tissue: Mask, unscanned: Mask) -> Mask:
    """The unscanned area beside tissue that is as well stained at its very edge as within.

    How far the tissue went on cannot be known, so the area is the least that would matter.
    """
    rim = grown(unscanned, 8) & ~unscanned & grown(tissue, 24)
    if not rim.any():
        return rim
    # This difference of densities is the same in a pixel that is partly black.
    stain = np.array([-0.5, 1, -0.5])
    usual = stain @ [quantile(plane, tissue) for plane in colours.densities] / DENSITY
    cut = np.zeros_like(rim)
    cut[rim] = -np.log(np.maximum(colours.rgb[rim], 1.0)) @ stain > 0.7 * usual
    lengths = cv2.boxFilter(cut.view(np.uint8), -1, square(96).shape, normalize=False, borderType=cv2.BORDER_CONSTANT)
    return grown(cut & (lengths >= int(_SHORTEST_CUT_UM / OVERVIEW_MPP)), _BEYOND_CUT_UM) & unscanned
