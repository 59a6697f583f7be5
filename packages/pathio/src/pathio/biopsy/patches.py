"""A section cut into the uint8 patches that an encoder reads."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.section import Section
from pathio.biopsy.slabs import Planes
from pathio.biopsy.stack import Biopsy
from pathio.biopsy.survey import CELL_UM, Survey
from pathio.grid import PATCH_PX, tissue_share
from pathio.upright import Turn

MIN_TISSUE = 0.1
"""The share of a patch that must be tissue."""
_NUCLEAR_FLOOR = 0.3
"""A patch's nuclear window is at least this share of the slice's, or it would stretch noise into nuclei."""
_RUN = 20
"""The most patches cut at once."""
_SAMPLE_PX = 32

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Patching:
    """Everything that decides a patch's pixels."""

    patch_um: float = 256.0
    normalisation: Literal["safe", "paper"] = "safe"
    """`paper` takes the cytoplasm background from Otsu, and windows nuclei per patch without a floor."""
    colour: Literal["fluorescence", "he"] = "fluorescence"
    """`fluorescence`: red is nuclear, green cytoplasm, blue empty. `he`: H&E false colour."""
    even_light: bool = True
    """Undo the fading of the light sheet across a slice. `paper` never does."""
    upright: bool = True
    """Turn each patch to the one of its eight orientations that its content chooses."""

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


def cut_biopsy(
    biopsy: Biopsy, indices: Iterable[int], patching: Patching, threads: int = 1
) -> Iterator[tuple[int, Patches]]:
    """Each slice's index and patches, from shallow to deep."""

    def cut(index: int, plane: NDArray[Any]) -> tuple[int, Patches]:
        return index, cut_patches(biopsy.section(index, plane), patching)

    return Planes(biopsy.volume, biopsy.channels, biopsy.depth_axis).map(cut, indices, threads)


def cut_patches(section: Section, patching: Patching) -> Patches:
    """The tissue patches of a section, without overlap. Those at the edge are padded with background."""
    survey = section.even_survey if patching.even_light and patching.normalisation == "safe" else section.survey
    (_, rows, columns), (row_um, column_um) = section.pixels.shape, section.pixel_um
    share = tissue_share(survey.mask, patching.grid((rows * row_um, columns * column_um)), patching.patch_um / CELL_UM)
    positions = np.argwhere(share >= MIN_TISSUE)
    pixels = np.empty((len(positions), PATCH_PX, PATCH_PX, 3), np.uint8)
    if len(positions):
        he = patching.colour == "he"
        paint = section.false_colour(patching.pixel_um).__getitem__ if he else _fluorescence(section, survey, patching)
        for run in _runs(positions, round(columns * column_um / patching.pixel_um) // PATCH_PX):
            (y, x), count = positions[run.start] * PATCH_PX, run.stop - run.start
            strip = paint(np.s_[y : y + PATCH_PX, x : x + count * PATCH_PX])
            crops = strip.reshape(len(strip), count, -1, 3).swapaxes(0, 1)
            if crops.shape[1:] != pixels.shape[1:]:
                margins = [(0, 0), *((0, PATCH_PX - size) for size in crops.shape[1:3]), (0, 0)]
                crops = np.pad(crops, margins, constant_values=255 * he)
            if patching.upright:
                _place_upright(crops, pixels[run])
            else:
                pixels[run] = crops
    return Patches(pixels, positions, share[tuple(positions.T)])


def _runs(positions: NDArray[np.intp], whole_columns: int) -> list[slice]:
    """Patches of one size that lie side by side. Cutting them together leaves the GIL free for other threads."""
    rows, columns = positions.T
    joined = (np.diff(rows) == 0) & (np.diff(columns) == 1) & (columns[1:] % _RUN > 0) & (columns[1:] < whole_columns)
    return [slice(*ends) for ends in pairwise([0, *(np.flatnonzero(~joined) + 1).tolist(), len(positions)])]


def _place_upright(crops: NDArray[np.uint8], patches: NDArray[np.uint8]) -> None:
    for crop, patch in zip(crops, patches, strict=True):
        # A thin sample is enough to choose by, and takes a tenth of the time.
        sample = np.asarray(cv2.resize(crop, (_SAMPLE_PX, _SAMPLE_PX), interpolation=cv2.INTER_LINEAR), np.uint8)
        patch[...] = Turn.to_upright(sample).apply(crop)


def _fluorescence(section: Section, survey: Survey, patching: Patching) -> Callable[[Box], NDArray[Any]]:
    nuclear, cytoplasm = section.resampled(patching.pixel_um)
    levels, paper = survey.nuclear, patching.normalisation == "paper"
    low, high = _otsu_window(cytoplasm) if paper else (survey.cytoplasm.background, survey.cytoplasm.top)
    sortable = np.int32 if nuclear.dtype.kind == "u" else np.float32  # NumPy is slow to sort 16 bits.

    def paint(box: Box) -> NDArray[Any]:
        strip = nuclear[box]
        crops = strip.reshape(len(strip), -(-strip.shape[1] // PATCH_PX), -1).swapaxes(0, 1)
        if survey.gain is None:
            green, gains = _to_uint8(cytoplasm[box], low, high), np.ones(len(crops))
        else:
            gain = _enlarged(survey.gain, box, strip.shape, patching.pixel_um)
            green = cv2.multiply(
                cv2.subtract(cytoplasm[box], np.array([low])), gain, scale=255 / (high - low), dtype=cv2.CV_8U
            )
            gains = gain[len(gain) // 2, crops.shape[2] // 2 :: crops.shape[2]]
        # Nuclei have a window for each patch, which evens them out.
        spans = np.maximum(_NUCLEAR_FLOOR * (levels.top - levels.background) / gains, 10 * levels.noise)
        samples = crops[:, ::2, ::2].astype(sortable, order="C").reshape(len(crops), -1)
        samples.partition(rank := samples.shape[1] * 99 // 100)
        red = [
            _to_uint8(crop, *((float(crop.min()), top) if paper else (levels.background, max(top, floor))))
            for crop, top, floor in zip(
                crops, samples[:, rank].tolist(), (levels.background + spans).tolist(), strict=True
            )
        ]
        return cv2.merge([cv2.hconcat(red), green, np.zeros(strip.shape, np.uint8)])

    return paint


def _enlarged(cells: NDArray[np.float32], box: Box, shape: tuple[int, ...], pixel_um: float) -> NDArray[Any]:
    """The cells under a box of pixels, with a value for each pixel."""
    rows, columns = (
        slice(int(span.start * pixel_um / CELL_UM), math.ceil((span.start + size) * pixel_um / CELL_UM))
        for span, size in zip(box, shape, strict=True)
    )
    return cv2.resize(cells[rows, columns], (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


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
