"""One slide's preview."""

from dataclasses import replace

import numpy as np

from pathio import Slide, SlideTiles, Tiling, Tissue, find_tissue
from pathtool.encoding.unseen import CAUSES
from pathtool.encoding.usable import Unusable, usable_tiles
from pathtool.preview.pictures import PICTURE_PX, Picture
from pathtool.results import Settings
from pathtool.results.preview import Preview

_SAMPLED_TILES = 24


def preview_slide(slide: Slide, tiling: Tiling) -> tuple[Preview, Picture]:
    """The findings, and what to draw."""
    found = Preview(is_slide=True, format=slide.format, settings=Settings(mpp=slide.mpp))
    found = found.but(size_um=tuple(slide.size_um.tolist())) if slide.mpp else found
    try:
        tiles = usable_tiles(slide, tiling)
    except Unusable as unusable:
        found = found.but(refusal=unusable.reason[0].upper() + unusable.reason[1:])
        if unusable.code in ("no_pixel_size", "not_he"):
            return found, replace(slide, mpp=(1.0, 1.0)).overview(max(1.0, max(slide.shape) / PICTURE_PX))
        tissue = find_tissue(slide).through_ink()
        return _accounted(found, tissue).but(warnings=()), tissue
    found, blurred = _accounted(found, tiles.tissue), _blurred_share(tiles)
    found = found.but(patches=len(tiles.positions), blurred_share=round(blurred, 2))
    if blurred == 1:
        found = found.but(refusal="Every tile that was tried is out of focus. Scan it again.")
    elif blurred:
        note = f"About {blurred:.0%} of the tiles are out of focus, and would be unseen. Scan it again."
        found = found.but(warnings=(*found.warnings, note))
    return found, tiles.tissue


def _accounted(found: Preview, tissue: Tissue) -> Preview:
    coverage = tissue.coverage()
    hidden = coverage.could_hide_focus
    notes = (f"Tissue that is {CAUSES[c].words} could hide a focus. {CAUSES[c].remedy}" for c in hidden)
    return found.but(
        tissue_mm2=round(coverage.assessed_mm2, 3),
        pieces=int(tissue.pieces.max()),
        unseen_mm2={cause: round(area, 3) for cause, area in coverage.unseen_mm2.items()},
        could_hide_focus=tuple(hidden),
        warnings=tuple(notes),
    )


def _blurred_share(tiles: SlideTiles) -> float:
    """Of well filled tiles from all over the slide. Reading every one would take as long as a run on a GPU."""
    shares = tiles.share[tuple(tiles.positions.T)]
    full = tiles.positions[shares >= shares.max() / 2]
    spread = np.unique(np.linspace(0, len(full) - 1, _SAMPLED_TILES).round().astype(int))
    return float(np.mean([not tiles.for_encoder(centre)[2] for centre in tiles.centres_um(full[spread])]))
