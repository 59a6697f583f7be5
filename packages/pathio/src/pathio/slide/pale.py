"""Tissue that took too little stain to be judged."""

from collections.abc import Callable

import cv2
import numpy as np

from pathio.slide.colours import DENSITY, Colours
from pathio.slide.overview import (
    OVERVIEW_MPP,
    Mask,
    Regions,
    box,
    closed,
    grown,
    local_mean,
    local_share,
    opened,
    quantile,
    square,
    touching,
    without_holes,
    without_small,
)
from pathio.slide.record import RGB

CloseUp = Callable[[slice, slice], RGB]
"""Those rows and columns of the overview, white-balanced and at `CLOSE_UP_MPP`."""
CLOSE_UP_MPP = 2.0
_FAINT_DENSITIES = (0.25, 0.5)
"""Tissue with nothing denser than the first is always faint, and with anything denser than the second never."""
_NUCLEUS_DENSITIES = (0.45, 0.8)
"""The same for its nuclei, seen close up."""
_FAINTEST_NUCLEI = 0.03
_SMALLEST_UM2 = 10_000
_CLOSE_UP_PX = 16
"""Of the overview, each way."""
_MOST_CLOSE_UPS = 24


def find_faint(colours: Colours, tissue: Mask, covered: Mask) -> tuple[Mask, Mask]:
    """What is at least slightly pink and, unlike smears and droplets, textured; and its part with no good stain."""
    if not colours.is_fine:  # The thin walls of fat and lung blur into a faint sheet, and no close-up can tell.
        return np.zeros_like(tissue), np.zeros_like(tissue)
    density, brighter = colours.green_density * ~covered, colours.brighter
    pink = brighter((1, -2, 1), 3) & brighter((1, -1, 0), 1) & brighter((0, -1, 1), 0) & ~covered
    densest = cv2.dilate(density, square(48))
    limit = round(np.clip(0.5 * quantile(densest, tissue, 0.75) / DENSITY, *_FAINT_DENSITIES) * DENSITY)
    stained = grown(density >= limit, 16)
    textured = pink & (colours.texture > local_mean(density, 32) // 2)
    loose = grown(local_share(textured, 80) > 0.9 * 255, 56) & pink
    loose = grown(opened(loose & ~tissue, 24), 16) & pink
    solid = local_share(textured & ~stained, 80) > 0.7 * 255
    if not solid.any():
        return loose, solid
    fragments = Regions(pink)
    whole = (fragments.area_um2(densest >= limit) < 0.3 * fragments.area_um2()) & (fragments.area_um2(solid) > 0)
    faint = closed(fragments.only(whole), 24)
    seeds = solid & ~grown(stained | covered, 184)
    faint |= touching(closed(pink & ~stained & grown(seeds, 200), 24), seeds)
    faint = without_holes(without_small(faint, _SMALLEST_UM2), _SMALLEST_UM2) & ~covered
    return loose | faint, faint


def too_pale(faint: Mask, tissue: Mask, close_up: CloseUp) -> tuple[Mask, Mask]:
    """What is too pale, and what has no nuclei at all. Fat and loose stroma are neither: their nuclei are dark."""
    if not faint.any():
        return faint, faint
    _, usual = _densities(tissue & ~faint, close_up)
    limit = np.clip(0.55 * usual, *_NUCLEUS_DENSITIES)
    regions = Regions(faint)
    areas = regions.area_um2()
    pale, smears = areas > 0, np.zeros(len(areas), bool)
    for number in np.argsort(-areas)[: min(_MOST_CLOSE_UPS, pale.sum())]:
        middle, nuclei = _densities(regions.only(np.arange(len(areas)) == number), close_up)
        smears[number] = nuclei < 1.2 * middle + _FAINTEST_NUCLEI
        pale[number] = nuclei < limit and not smears[number]
    return regions.only(pale), regions.only(smears)


def _densities(region: Mask, close_up: CloseUp) -> tuple[float, float]:
    """The median, and that of the darkest few nuclei, where the region is most solid."""
    if not region.any():
        return 0.0, 0.0
    rows, columns = near = box(region, reach_um := _CLOSE_UP_PX * OVERVIEW_MPP)
    share = local_share(region[near], reach_um) * region[near]
    middle = np.add(np.unravel_index(np.argmax(share), share.shape), (rows.start, columns.start))
    rows, columns = (
        slice(max(at - _CLOSE_UP_PX, 0), min(at + _CLOSE_UP_PX, size))
        for at, size in zip(middle.tolist(), region.shape, strict=True)
    )
    times = round(OVERVIEW_MPP / CLOSE_UP_MPP)
    green = close_up(rows, columns)[..., 1][region[rows, columns].repeat(times, 0).repeat(times, 1)]
    median, nuclei = -np.log(np.maximum(np.quantile(green, [0.5, 0.003]), 1) / 255)
    return float(median), float(nuclei)
