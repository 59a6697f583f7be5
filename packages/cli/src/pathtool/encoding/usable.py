"""Whether a slide can be judged at all. It needs no encoder."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pathio import PATCH_PX, Coverage, Slide, SlideTiles, Tiling, find_tissue
from pathtool.encoding.unseen import CAUSES
from pathtool.errors import PathtoolError

_COARSEST = 1.25
"""How much coarser than the tiles' own a scan's pixels may be."""


class Unusable(PathtoolError):
    """A slide that cannot be judged. `code` is the reason in one word."""

    def __init__(self, path: Path, code: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.code, self.reason = path, code, reason

    def __reduce__(self) -> tuple[object, ...]:
        return Unusable, (self.path, self.code, self.reason)


def usable_tiles(
    slide: Slide, tiling: Tiling, segmenter: Callable[[NDArray[np.uint8]], NDArray[np.bool_]] | None = None
) -> SlideTiles:
    if slide.mpp is None:
        raise Unusable(slide.path, "no_pixel_size", "no pixel size is stored in the file. Give it with --mpp.")
    if max(slide.mpp) > (coarsest := _COARSEST * tiling.tile_um / PATCH_PX):
        reason = f"the scan is too coarse: {max(slide.mpp):.3g} um a pixel, where {coarsest:.3g} or finer is needed."
        raise Unusable(slide.path, "too_coarse", f"{reason} Scan it again, or correct the size with --mpp.")
    tissue = find_tissue(slide, segmenter)
    if tissue.not_he:
        raise Unusable(slide.path, "not_he", f"the slide is not H&E: {tissue.not_he}.")
    tiles = SlideTiles(slide, tissue, tiling)
    if not len(tiles.positions):
        raise nothing_to_assess(slide.path, tissue.coverage())
    return tiles


def nothing_to_assess(path: Path, coverage: Coverage) -> Unusable:
    if not (areas := coverage.unseen_mm2):
        return Unusable(path, "no_tissue", "no tissue was found. Check the slide and its scan.")
    cause = CAUSES[max(areas, key=areas.__getitem__)]
    return Unusable(
        path, cause.code, f"{'most of' if len(areas) > 1 else 'all'} the tissue is {cause.words}. {cause.remedy}"
    )
