"""A section cut into the uint8 patches that an encoder reads."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.section import Section
from pathio.biopsy.survey import CELL_UM
from pathio.grid import PATCH_PX, tissue_share

MIN_TISSUE = 0.1
"""The share of a patch that must be tissue."""
_NUCLEAR_FLOOR = 0.3
"""A patch's nuclear window is at least this share of the slice's, or it would stretch noise into nuclei."""


@dataclass(frozen=True)
class Patching:
    """Everything that decides a patch's pixels."""

    patch_um: float = 256.0
    normalisation: Literal["safe", "paper"] = "safe"
    """`paper` takes the cytoplasm background from Otsu, and windows nuclei per patch without a floor."""
    colour: Literal["fluorescence", "he"] = "fluorescence"
    """`fluorescence`: red is nuclear, green cytoplasm, blue empty. `he`: H&E false colour."""

    @property
    def pixel_um(self) -> float:
        return self.patch_um / PATCH_PX

    def grid(self, size_um: tuple[float, float]) -> tuple[int, int]:
        """The rows and columns of patches that cover a section."""
        rows, columns = (max(1, math.ceil(round(size / self.pixel_um) / PATCH_PX)) for size in size_um)
        return rows, columns


@dataclass(frozen=True, eq=False)
class Patches:
    pixels: NDArray[np.uint8]
    """(patches, 256, 256, 3)."""
    positions: NDArray[np.intp]
    """(patches, 2): row and column in the grid of patches, in reading order."""
    tissue: NDArray[np.float32]
    """(patches,): the share of each that is tissue."""


def cut_patches(section: Section, patching: Patching) -> Patches:
    """The tissue patches of a section, without overlap. Those at the edge are padded with background."""
    survey = section.survey
    (_, rows, columns), (row_um, column_um) = section.pixels.shape, section.pixel_um
    share = tissue_share(survey.mask, patching.grid((rows * row_um, columns * column_um)), patching.patch_um / CELL_UM)
    positions = np.argwhere(share >= MIN_TISSUE)
    pixels = np.full((len(positions), PATCH_PX, PATCH_PX, 3), 255 * (patching.colour == "he"), np.uint8)
    boxes = [np.s_[y : y + PATCH_PX, x : x + PATCH_PX] for y, x in positions * PATCH_PX]
    if boxes:
        crops = (
            list(map(section.false_colour(patching.pixel_um).__getitem__, boxes))
            if patching.colour == "he"
            else _fluorescence(section, patching, boxes)
        )
        for patch, crop in zip(pixels, crops, strict=True):
            patch[: crop.shape[0], : crop.shape[1]] = crop
    return Patches(pixels, positions, share[tuple(positions.T)])


def _fluorescence(section: Section, patching: Patching, boxes: list[tuple[slice, slice]]) -> list[NDArray[Any]]:
    nuclear, cytoplasm = section.resampled(patching.pixel_um)
    levels, paper = section.survey.nuclear, patching.normalisation == "paper"
    window = (section.survey.cytoplasm.background, section.survey.cytoplasm.top)
    green = _to_uint8(cytoplasm, *(_otsu_window(cytoplasm) if paper else window))
    floor = levels.background + max(_NUCLEAR_FLOOR * (levels.top - levels.background), 10 * levels.noise)
    crops = []
    for box in boxes:
        crop = nuclear[box]
        sample = crop[::2, ::2].ravel()
        rank = sample.size * 99 // 100
        top = float(np.partition(sample, rank)[rank])
        red = _to_uint8(crop, *((float(crop.min()), top) if paper else (levels.background, max(top, floor))))
        crops.append(cv2.merge([red, green[box], np.zeros_like(red)]))
    return crops


def _otsu_window(image: NDArray[Any]) -> tuple[float, float]:
    """From Otsu's threshold to the 99th percentile of what lies above it."""
    sample = np.ascontiguousarray(image[::2, ::2])
    scaled = cv2.normalize(sample, np.empty(0), 0, 65535, cv2.NORM_MINMAX, cv2.CV_16U)
    above = cv2.threshold(scaled, 0, 1, cv2.THRESH_OTSU)[1].astype(bool)
    foreground = sample[above] if above.any() else sample
    return float(foreground.min()), float(np.percentile(foreground, 99))


def _to_uint8(image: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    scale = 255 / (high - low) if high > low else 0.0
    return cv2.addWeighted(image, scale, image, 0, -low * scale, dtype=cv2.CV_8U)
