"""A marker's strokes, and the tissue that lies under them."""

from collections.abc import Sequence

import cv2
import numpy as np

from pathio.slide.colours import INK_TEXTURE, OPAQUE, TISSUE_TEXTURE, Colours
from pathio.slide.overview import (
    OVERVIEW_MPP,
    Mask,
    Regions,
    box,
    closed,
    grown,
    opened,
    quantile,
    square,
    touching,
    without_small,
)

_SMALLEST_STROKE_UM2 = 5_000
_CELL_UM = 32
_WIDEST_STROKE_UM = 1_500
_ONE_SIDED_UM = 250


def find_ink(colours: Colours, unscanned: Mask) -> Mask:
    """Colours that H&E never has, and purple without tissue's texture. Ink too thin to change the hue is left."""
    denser, scanned = colours.denser, ~grown(unscanned, 16)
    cool = denser((1, -1, 0), 0.05) & denser((1, 0, 0), 0.3)
    # Over tissue, blue ink comes near to haematoxylin, so there it must be bluer than this slide's stain.
    usual_red, usual_green = (quantile(channel, colours.pink) for channel in colours.densities[:2])
    blue = denser((1, -max(0.68, usual_red / max(usual_green, 1) + 0.35), 0)) & denser((1, 0, 0), 0.75)
    blue = (blue & denser((1, 0, -1), 0.35)) | (denser((1, 0, -1), 0.8) & denser((1, -0.75, 0)))
    warm = denser((0, -1, 1), 0.05) & denser((0, 0, 1), 0.4)
    red = denser((-1, 0, 1), 1.4)
    black = denser((1, 0, 0), 1.0) & denser((0, 0, 1), 1.0) & denser((1, -2, 1), -0.65)
    black |= denser((1, 0, 0), 2.0) | (denser((1, 0, 0), 0.5) & denser((1, -0.8, 0)) & denser((0, -0.8, 1)))
    foreign = (cool | blue | warm | red | black) & scanned
    # Specks of the dye that marks a specimen's edge have clear tissue between them, which a stroke does not leave.
    dimmed = denser((1, 0, 0), 0.5)
    tinted_lumens = opened(closed(denser((1, -1, 0), 0.15) & dimmed & scanned, 56) & dimmed, 40)
    seeds = opened(foreign, 16) | ((tinted_lumens | _purple(colours)) & scanned)
    seeds = without_small(seeds, _SMALLEST_STROKE_UM2)
    if not seeds.any():
        return seeds
    # A stroke is denser over tissue and thinner at its rim, and in both places nearer to H&E in colour.
    dark = dimmed & denser((0, 1, 0), 0.9)
    rim = grown(closed(seeds, 40), 40) & (dark | (denser((1, -0.9, 0)) & denser((1, 0, 0), 0.15)))
    body = foreign | seeds | opened(dark & denser((0, 1, 0), 1.4) & scanned, 24)
    return grown(closed(rim | touching(body, seeds), 16), 8) & ~unscanned


def _purple(colours: Colours) -> Mask:
    """Tissue out of focus has no texture either, but it is neither as dense as a stroke nor as even."""
    purple = opened(colours.denser((1, 0, 0), 0.3) & colours.denser((0, 1, 0), 0.5), 32)
    smooth = opened(purple & (colours.texture <= INK_TEXTURE), 16)
    if not colours.is_fine or not smooth.any():
        return np.zeros_like(purple)
    even = smooth & (cv2.morphologyEx(colours.green_density, cv2.MORPH_GRADIENT, square(32)) <= 3)
    dense = opened(smooth & colours.denser((1, 0, 0), 0.5) & colours.denser((0, 1, 0), 1.25), 32)
    strokes = Regions(purple)
    whole = strokes.only(strokes.area_um2(even | dense) > 0.3 * strokes.area_um2())
    return dense | (whole & (colours.texture < TISSUE_TEXTURE))


def under_ink(colours: Colours, ink: Mask, tissue: Mask) -> Mask:
    """Where tissue shows through, lies on both sides, or runs under ink that is not seen to be on bare glass."""
    under = np.zeros_like(ink)
    if not ink.any():
        return under
    near = box(ink, _WIDEST_STROKE_UM)
    ink, tissue, texture = ink[near], tissue[near], colours.texture[near]
    shows = grown(opened(ink & (texture >= TISSUE_TEXTURE), 40), 16)
    bare = (texture <= INK_TEXTURE) & ~colours.denser((0, 1, 0), OPAQUE)[near] & colours.is_fine
    between, beside = _continued(opened(tissue, 8), ink)
    under[near] = ink & (shows | between | (beside & ~bare))
    return under


def _continued(tissue: Mask, ink: Mask) -> tuple[Mask, Mask]:
    """The ink that lies between tissue, and that which has tissue on one side."""
    shape = np.ceil(np.divide(ink.shape, _CELL_UM / OVERVIEW_MPP)).astype(int).tolist()
    solid, covered = _resized(tissue, shape), _resized(ink, shape)
    contact = _resized(grown(tissue & grown(ink, 8), 16), shape)
    glass = opened(~solid & ~covered, 2 * OVERVIEW_MPP)
    to_tissue, to_glass = (
        cv2.distanceTransform((~cells).view(np.uint8), cv2.DIST_L2, 5).clip(max=1e6) * _CELL_UM
        for cells in (contact, glass)
    )
    length = _WIDEST_STROKE_UM // _CELL_UM | 1
    diagonal = np.eye(round(length / 2**0.5) | 1, dtype=np.uint8)
    lines = np.ones((1, length), np.uint8), np.ones((length, 1), np.uint8), diagonal, diagonal[::-1]
    padded = np.pad(solid, length).view(np.uint8)
    spans = np.any([cv2.morphologyEx(padded, cv2.MORPH_CLOSE, line) for line in lines], axis=0)
    spans = spans[length:-length, length:-length]
    between, beside = spans & (to_tissue < to_glass), (2 * to_tissue < to_glass) & (to_tissue < _ONE_SIDED_UM)
    return _resized(between, ink.shape), _resized(beside, ink.shape)


def _resized(mask: Mask, shape: Sequence[int]) -> Mask:
    return np.asarray(cv2.resize(mask.view(np.uint8) * np.uint8(255), (shape[1], shape[0])) > 127)
