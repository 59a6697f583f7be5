"""A slide with its masks drawn on it, and a volume's sections one below another."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pathio import Tissue
from pathtool.results.preview import THUMBNAIL_FILE

RGB = NDArray[np.uint8]
Picture = RGB | Tissue
"""Pixels, or a slide's overview with its masks."""
PICTURE_PX = 1600
OUTLINES = {"tissue that can be assessed": (0, 140, 90), "seen through ink": (30, 60, 200)}
COLOURS = {"ink": (235, 60, 30), "fold": (250, 175, 0), "too_pale": (0, 185, 215), "missing": (70, 70, 90)}
"""Of the causes that need no model."""
_THUMBNAIL_PX = 640
_MOST_NUMBERED = 40


def with_masks(tissue: Tissue, side_px: int) -> RGB:
    """The tissue outlined, what is unseen filled in, and the pieces numbered."""
    rgb = fitted(tissue.overview, side_px)
    size, scale = rgb.shape[1::-1], len(rgb) / len(tissue.mask)

    def resized(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(cv2.resize(mask.view(np.uint8) * np.uint8(255), size, interpolation=_method(scale)) > 127)

    for mask, colour in zip((tissue.mask, tissue.veil.mask), OUTLINES.values(), strict=True):
        outlines, _ = cv2.findContours(resized(mask).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(rgb, outlines, -1, colour, 2, cv2.LINE_AA)
    for cause, mask in tissue.unseen.items():
        if mask.any():
            where = resized(mask)
            rgb[where] = 0.3 * rgb[where] + 0.7 * np.array(COLOURS[cause])
    pieces = cv2.resize(tissue.pieces, size, interpolation=cv2.INTER_NEAREST)
    rows, columns = np.nonzero(pieces)
    numbers, tops, areas = np.unique(pieces[rows, columns], return_index=True, return_counts=True)
    for piece in np.argsort(-areas)[: _MOST_NUMBERED * (len(numbers) > 1)]:
        corner = min(int(columns[tops[piece]]), size[0] - 32), max(int(rows[tops[piece]]) - 6, 20)
        cv2.putText(rgb, str(numbers[piece]), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (36, 27, 47), 2, cv2.LINE_AA)
    return rgb


def stacked(sections: Sequence[RGB]) -> RGB:
    """Along their shorter side, with a grey rule between."""
    axis = int(sections[0].shape[0] > sections[0].shape[1])
    margins = [(0, 0)] * 3
    margins[axis] = (4, 0)
    return np.concatenate([sections[0], *(np.pad(s, margins, constant_values=200) for s in sections[1:])], axis)


def fitted(rgb: RGB, side_px: int) -> RGB:
    """With that longer side."""
    scale = side_px / max(rgb.shape[:2])
    size = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
    return np.asarray(cv2.resize(rgb, size, interpolation=_method(scale)), np.uint8)


def write_thumbnail(folder: Path, picture: Picture) -> None:
    """Masks are drawn at its own size, so that lines and numbers stay legible."""
    rgb = with_masks(picture, _THUMBNAIL_PX) if isinstance(picture, Tissue) else fitted(picture, _THUMBNAIL_PX)
    Image.fromarray(rgb).save(folder / THUMBNAIL_FILE, quality=80)


def _method(scale: float) -> int:
    return cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
