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

CELL_UM = 8
_SAMPLE_PIXELS = 100_000
_NOISE_MARGIN = 4.0
_BACKGROUND_MARGIN = 0.15
_TISSUE_LEVEL_SHARE = 0.15
_FEWEST_DETAILED_CELLS = 9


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


def survey(nuclear: NDArray[Any], cytoplasm: NDArray[Any]) -> Survey:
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
    mask = _tissue(cells, imaged, background, noise)
    return Survey(
        np.pad(mask, rim, "edge"),
        np.pad(cells, rim, "edge"),
        _levels(nuclear, mask, *_background(nuclear, nuclear_cells, imaged)),
        _levels(cytoplasm, mask, background, noise),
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


def _tissue(
    cells: NDArray[np.float32], imaged: NDArray[np.bool_], background: float, noise: float
) -> NDArray[np.bool_]:
    threshold = background + max(_NOISE_MARGIN * noise, _BACKGROUND_MARGIN * background)
    bright = cells > threshold
    # Uneven illumination and haze are bright too, but smooth. The median removes hot pixels and dust.
    clean = cv2.medianBlur(cells, 3)
    detail = (np.abs(clean - cv2.blur(clean, (5, 5))) > np.maximum(2 * noise, 0.01 * clean)) & _eroded(imaged, 5)
    detail[:2] = detail[-2:] = detail[:, :2] = detail[:, -2:] = False  # A blur bends a slope at the edge.
    if np.count_nonzero(detail & bright) <= max(_FEWEST_DETAILED_CELLS, 0.01 * np.count_nonzero(bright)):
        return np.zeros_like(bright)
    (level,) = _percentiles(cells[bright], 75)
    return cells > max(threshold, background + _TISSUE_LEVEL_SHARE * (level - background))


def _levels(image: NDArray[Any], mask: NDArray[np.bool_], background: float, noise: float) -> Levels:
    # A regular sample of each tissue cell fixes a percentile as well as every pixel would.
    tissue_pixels = np.count_nonzero(mask) * CELL_UM**2
    step = next((s for s in (8, 4) if tissue_pixels // s**2 >= _SAMPLE_PIXELS), 2)
    inside = mask.repeat(CELL_UM // step, 0).repeat(CELL_UM // step, 1)
    sample = image[::step, ::step][inside]
    median, top = _percentiles(sample, 50, 99) if sample.size else (background, background)
    # Without tissue there is only noise, and it must come out as blank glass.
    least_span = noise * (10 if sample.size else 200)
    return Levels(background, noise, median, max(top, background + least_span))
