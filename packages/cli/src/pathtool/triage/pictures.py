"""A section and its attention, as a page shows them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathtool.encoding.volumes import PixelStack
from pathtool.pages.images import Picture, crop_uri


@dataclass(frozen=True)
class AttendedSection:
    picture: Picture
    patches: list[tuple[str, float]]
    """The most attended, each with its image and its share of the attention."""


def attended_section(
    rgb: NDArray[np.uint8], stack: PixelStack, index: int, attention: NDArray[Any], top: int = 4
) -> AttendedSection:
    """`rgb` is slice `index` of `stack` in false colour, at any pixel size."""
    pixel_um, patch_um = stack.biopsy.size_um[1] / rgb.shape[1], stack.patching.patch_um
    corners_um = stack.layout(index)[0]
    shade = (attention - attention.min()) / (np.ptp(attention) or 1)
    best = np.argsort(-attention, kind="stable")[:top]
    picture = Picture(rgb, pixel_um, corners_um, patch_um, {"Attention": shade}, best.tolist())
    patches = [(crop_uri(rgb, corners_um[i] / pixel_um, patch_um / pixel_um), attention[i]) for i in best]
    return AttendedSection(picture, patches)
