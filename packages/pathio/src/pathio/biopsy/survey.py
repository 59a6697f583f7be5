"""Tissue, background and brightness of one slice.

Otsu's threshold always splits a slice in two, so it cuts into a slice that is all tissue and invents
tissue in one that has none. Here the background is the darkest part of the slice, and tissue must stand
clear of both that background and its noise.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.shading import shading_gain

CELL_UM = 8
_SAMPLE_PIXELS = 100_000
_NOISE_MARGIN = 4.0
_BACKGROUND_MARGIN = 0.15
_TISSUE_LEVEL_SHARE = 0.15
_FEWEST_DETAILED_CELLS = 9
_BOTH_WAYS_SHARE = 0.2


@dataclass(frozen=True)
class Levels:
    """One channel's intensities."""

    background: float
    noise: float
    median: float
    top: float
    """The 99th percentile in tissue, kept well above the noise."""


@dataclass(frozen=True, eq=False)
class Survey:
    mask: NDArray[np.bool_]
    """Tissue, in square cells of `CELL_UM`."""
    cells: NDArray[np.float32]
    """Mean cytoplasm intensity in each cell."""
    nuclear: Levels
    cytoplasm: Levels
    gain: NDArray[np.float32] | None = None
    """For each cell, what evens out the light above the background. If there is one, the levels are those after it."""

    @property
    def has_tissue(self) -> bool:
        return bool(self.mask.any())

    @property
    def spottiness(self) -> tuple[float, float]:
        """How far each channel's brightest pixels stand above its usual ones. Nuclei score high."""
        first, second = (
            (levels.top - levels.median) / max(levels.median - levels.background, levels.noise)
            for levels in (self.nuclear, self.cytoplasm)
        )
        return first, second


def survey(nuclear: NDArray[Any], cytoplasm: NDArray[Any], *, even_light: bool = False) -> Survey:
    """Survey a slice whose pixels are 1 um."""
    # A part of a cell at the edge takes after its neighbour, which saves copying the slice to pad it.
    rim = [(0, int(size > CELL_UM and size % CELL_UM > 0)) for size in nuclear.shape]
    nuclear, cytoplasm = _whole_cells(nuclear), _whole_cells(cytoplasm)
    nuclear_cells, cells = _cell_means(nuclear), _cell_means(cytoplasm)
    # Exact zeros are the padding that stitching leaves, not imaged medium; so, in part, is their rim.
    imaged = _eroded(cells != 0, 3)
    if not imaged.any():
        imaged = np.ones_like(imaged)
    background, noise = _background(cytoplasm, cells, imaged)
    bright = _bright_tissue(cells, imaged, background, noise)
    signal = cells - np.float32(background)
    mask, gain = _without_haze(signal, bright), None
    if even_light and mask.any():
        gain = shading_gain(signal, mask)
        mask = _without_haze(signal * gain, bright)
    return Survey(
        np.pad(mask, rim, "edge"),
        np.pad(cells, rim, "edge"),
        _levels(nuclear, mask, gain, *_background(nuclear, nuclear_cells, imaged)),
        _levels(cytoplasm, mask, gain, background, noise),
        None if gain is None else np.pad(gain, rim, "edge"),
    )


def _whole_cells(image: NDArray[Any]) -> NDArray[Any]:
    if min(image.shape) < CELL_UM:
        image = np.pad(image, [(0, max(0, CELL_UM - size)) for size in image.shape], "symmetric")
    rows, columns = (size // CELL_UM * CELL_UM for size in image.shape)
    return image[:rows, :columns]


def _cell_means(image: NDArray[Any]) -> NDArray[np.float32]:
    # OpenCV halves an image so fast that three halvings beat one step of eight.
    for _ in range(CELL_UM.bit_length() - 1):
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return image.astype(np.float32)


def _percentiles(values: NDArray[Any], *percents: float) -> list[float]:
    """NumPy sorts 32-bit numbers faster than it selects among them."""
    ordered = np.sort(values.astype(np.float32, copy=False))
    return [float(ordered[round(percent / 100 * (len(ordered) - 1))]) for percent in percents]


def _eroded(mask: NDArray[np.bool_], cells: int) -> NDArray[np.bool_]:
    return cv2.erode(mask.astype(np.uint8), np.ones((cells, cells), np.uint8)).astype(bool)


def _background(image: NDArray[Any], cells: NDArray[np.float32], imaged: NDArray[np.bool_]) -> tuple[float, float]:
    """The level and the pixel noise of the darkest cells."""
    level, dark = _percentiles(cells[imaged], 1, 10)
    rows, columns = (CELL_UM * at for at in np.nonzero(imaged & (cells <= dark)))
    # A diagonal difference cancels gradients and edges. Its pixels lie apart, as interpolation ties neighbours.
    a, b, c, d = (image[rows + y, columns + x].astype(np.float64) for y in (2, 6) for x in (2, 6))
    noise = math.sqrt(math.pi / 2) * np.abs(a - b - c + d).mean() / 2
    rounding = 0.5 if image.dtype.kind == "u" else 1e-6 * float(np.abs(cells).max()) + 1e-20
    return level, max(float(noise), rounding)


def _bright_tissue(
    cells: NDArray[np.float32], imaged: NDArray[np.bool_], background: float, noise: float
) -> NDArray[np.bool_]:
    """The cells that stand clear of the background; none, unless they have the detail of tissue."""
    bright = cells > background + max(_NOISE_MARGIN * noise, _BACKGROUND_MARGIN * background)
    # Uneven illumination and haze are bright too, but smooth. The median removes hot pixels and dust.
    clean = cv2.medianBlur(cells, 3)
    least = np.maximum(2 * noise, 0.01 * clean)
    detail = (np.abs(clean - cv2.blur(clean, (5, 5))) > least) & _eroded(imaged, 5) & bright
    detail[:2] = detail[-2:] = detail[:, :2] = detail[:, -2:] = False  # A blur bends a slope at the edge.
    detailed = np.count_nonzero(detail)
    if detailed <= max(_FEWEST_DETAILED_CELLS, 0.01 * np.count_nonzero(bright)):
        return np.zeros_like(bright)
    # A seam between stitched fields is an edge too, but along its length nothing changes.
    down, across = (cv2.morphologyEx(clean, cv2.MORPH_GRADIENT, np.ones(line, np.uint8)) for line in ((3, 1), (1, 3)))
    both_ways = np.count_nonzero(detail & (np.minimum(down, across) > least))
    return bright if both_ways > _BOTH_WAYS_SHARE * detailed else np.zeros_like(bright)


def _without_haze(signal: NDArray[np.float32], bright: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return bright & (signal > _TISSUE_LEVEL_SHARE * _percentiles(signal[bright], 75)[0]) if bright.any() else bright


def _finer(cells: NDArray[Any], times: int) -> NDArray[Any]:
    return cells.repeat(times, 1).repeat(times, 0) if times > 1 else cells


def _levels(
    image: NDArray[Any], mask: NDArray[np.bool_], gain: NDArray[np.float32] | None, background: float, noise: float
) -> Levels:
    # A regular sample of each tissue cell fixes a percentile as well as every pixel would.
    tissue_pixels = np.count_nonzero(mask) * CELL_UM**2
    step = next((s for s in (8, 4) if tissue_pixels // s**2 >= _SAMPLE_PIXELS), 2)
    inside = _finer(mask, CELL_UM // step)
    sample = image[::step, ::step][inside]
    if gain is not None:
        gains = _finer(gain, CELL_UM // step)[inside]
        sample = (sample - np.float32(background)) * gains + np.float32(background)
    median, top = _percentiles(sample, 50, 99) if sample.size else (background, background)
    # Without tissue there is only noise, and it must come out as blank glass.
    least_span = noise * (10 if sample.size else 200)
    return Levels(background, noise, median, max(top, background + least_span))
