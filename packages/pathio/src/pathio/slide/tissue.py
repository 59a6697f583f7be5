"""Where a slide has H&E tissue, as against glass, pen and dust, and which of it cannot be assessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.slide.colours import TISSUE_TEXTURE, Colours
from pathio.slide.coverage import SMALLEST_FOCUS_UM, Coverage
from pathio.slide.flaws import cut_off, folds
from pathio.slide.glass import Colour, black_fill, glass_colour, white_balanced, white_fill
from pathio.slide.ink import find_ink, under_ink
from pathio.slide.not_he import dark_field, other_stain
from pathio.slide.overview import OVERVIEW_MPP as OVERVIEW_MPP
from pathio.slide.overview import Mask, area_mm2, box, closed, grown, opened, touching, without_holes, without_small
from pathio.slide.pale import CLOSE_UP_MPP, find_faint, too_pale
from pathio.slide.pieces import find_pieces
from pathio.slide.record import RGB, Slide
from pathio.slide.veil import Veil, find_veil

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
    glass: Colour
    """The red, green and blue of bare glass. White if none is seen."""
    clutter: Mask
    """Neither glass nor tissue that can be assessed: ink that hides what is under it, and unscanned areas."""
    veil: Veil
    """The part of the unseen `ink` that `through_ink` wins back."""

    @property
    def area_mm2(self) -> float:
        return area_mm2(self.mask)

    @cached_property
    def pieces(self) -> NDArray[np.int32]:
        """The core or level of each pixel of tissue, seen or unseen: from 1 in reading order, and 0 elsewhere."""
        return find_pieces(np.logical_or.reduce([self.mask, *self.unseen.values()]))

    def through_ink(self) -> "Tissue":
        """The tissue for one who has `veil.lifted` its pixels, as those of the overview now are."""
        if not ((seen := self.veil.mask) & ~self.mask).any():
            return self
        unseen = {**self.unseen, "ink": self.unseen["ink"] & ~seen}
        # The rim of a stroke is clutter too, and must not be left as a line across the tissue.
        mask = self.mask | seen | (closed(self.mask | seen, 16) & grown(seen, 16) & self.clutter)
        mask &= ~np.logical_or.reduce(list(unseen.values()))
        overview, near = self.overview.copy(), box(seen, 24)
        overview[near] = self.veil.lifted(overview[near], [span.start * OVERVIEW_MPP for span in near], OVERVIEW_MPP)
        return replace(self, overview=overview, mask=mask, unseen=unseen, clutter=self.clutter & ~mask)

    def coverage(self, more: Mapping[str, Mask] | None = None, focus_um: float = SMALLEST_FOCUS_UM) -> Coverage:
        """`more` has further causes, such as `blur`. They count only where there is tissue."""
        further = {cause: mask & self.mask for cause, mask in (more or {}).items()}
        return Coverage.of(self.mask, {**self.unseen, **further}, focus_um)


def find_tissue(slide: Slide, segmenter: Segmenter | None = None) -> Tissue:
    if slide.size_um.prod() > MAX_AREA_MM2 * 1e6:
        height, width = slide.size_um / 1000
        raise PathioError(f"{slide.path}: would be {width:.0f} x {height:.0f} mm. Give its true pixel size with `mpp`.")
    overview = slide.overview(OVERVIEW_MPP)
    # A pixel that is partly white fill would pass for the pale edge of the tissue.
    unscanned = black_fill(overview) | grown(slide.unscanned(OVERVIEW_MPP), 8)
    glass = glass_colour(overview, unscanned)
    colours = Colours(white_balanced(overview, glass), is_fine=slide.pixel_um.max() <= OVERVIEW_MPP)
    ink = find_ink(colours, unscanned)
    covered = ink | unscanned
    # Tissue of an odd hue is still tissue: whether it can be judged is for the model to say.
    odd = colours.stained & ((colours.texture >= TISSUE_TEXTURE) | colours.denser((0, 1, 0), 0.4))
    stained = colours.pink | opened(odd, 16)
    found = (segmenter(overview) if segmenter else _solid(stained & ~covered)) & ~covered
    if ink.any():  # The rim of a red or purple stroke is pink.
        found = touching(found, ~grown(ink, 24))
    loose, faint = find_faint(colours, found, covered)
    pale, smears = too_pale(faint, found, partial(_close_up, slide, glass))
    found = found if segmenter else found | (loose & ~smears)
    inked = under_ink(colours, ink, found | pale)
    veil = find_veil(colours, ink, inked, found & ~pale)
    unseen = {
        "missing": cut_off(colours, found | pale, unscanned) | (opened(colours.pink, 16) & unscanned),
        "ink": inked,
        "fold": folds(colours, found & ~pale),
        "too_pale": pale,
    }
    mask = found & ~pale & ~unseen["fold"]
    clutter = (grown(covered, 8) | white_fill(overview, glass)) & ~mask
    # Chromogen has the colour of warm ink, and a counterstain that of blue, but both have the texture of tissue.
    textured_ink = unseen["ink"] & (colours.texture >= TISSUE_TEXTURE)
    not_he = dark_field(overview) or other_stain(colours, ~covered | textured_ink)
    return Tissue(overview, mask, not_he, unseen, glass, clutter, veil)


def _close_up(slide: Slide, glass: Colour, rows: slice, columns: slice) -> RGB:
    height, width = (round((span.stop - span.start) * OVERVIEW_MPP / CLOSE_UP_MPP) for span in (rows, columns))
    corner = rows.start * OVERVIEW_MPP, columns.start * OVERVIEW_MPP
    return white_balanced(slide.read(corner, (height, width), CLOSE_UP_MPP), glass)


def _solid(stained: Mask) -> Mask:
    """Without specks, and with its lumens."""
    solid = without_small(closed(stained, 16), _SMALLEST_FRAGMENT_UM2)
    return without_holes(solid, min(_LARGEST_LUMEN_UM2, 0.5 * area_mm2(solid) * 1e6))
