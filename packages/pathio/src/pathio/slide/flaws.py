"""Tissue that is too thick to judge, or that runs into an area which was never scanned."""

import cv2
import numpy as np

from pathio.slide.colours import DENSITY, Colours
from pathio.slide.overview import (
    OVERVIEW_MPP,
    Mask,
    Regions,
    closed,
    grown,
    local_mean,
    opened,
    quantile,
    square,
    touching,
)

_FOLD_DENSITY, _OPAQUE_DENSITY = 1.0, 1.8
_HUE_MARGIN = 0.12
_SHORTEST_CUT_UM = 80
_BEYOND_CUT_UM = 200


def folds(colours: Colours, tissue: Mask) -> Mask:
    """Long bands twice as dense as the slide's tissue, and whatever is nearly opaque."""
    green = local_mean(colours.green_density, 16)
    thick = green > max(_FOLD_DENSITY * DENSITY, 2 * quantile(green, tissue))
    thick = opened(closed(thick, 8) & tissue, 24)
    if not thick.any():
        return thick
    # A fold is more of the same stains. Blood absorbs less red than that, and cartilage and lymphocytes more.
    hue = quantile(colours.densities[0], tissue) / max(quantile(colours.densities[1], tissue), 1)
    same = colours.denser((1, _HUE_MARGIN - hue, 0)) & ~colours.denser((1, -_HUE_MARGIN - hue, 0))
    regions = Regions(thick)
    alike = regions.only(regions.area_um2(same) > 0.5 * regions.area_um2())
    bands = np.zeros(thick.shape, np.uint8)
    for outline in cv2.findContours(alike.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        length = 2 * cv2.minEnclosingCircle(outline)[1]
        if length * OVERVIEW_MPP > 400 and length**2 > 2.5 * cv2.contourArea(outline):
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
