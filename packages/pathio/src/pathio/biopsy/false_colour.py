"""Fluorescence in H&E colours, by the Beer-Lambert law: 255 exp(-(n N + c C)) for each of R, G and B."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.survey import CELL_UM, Levels, Survey

HAEMATOXYLIN = (0.17, 0.27, 0.105)
EOSIN = (0.05, 1.0, 0.54)
_NUCLEAR_STRENGTH, _CYTOPLASM_STRENGTH = 7.0, 0.8
_BAND_PIXELS = 1 << 18
"""Coloured at once. A whole slice would take five planes of floats."""
_LEVELLING_UM = 600
"""Wider than glands, so that levelling removes the drift between tiles and keeps the tissue's contrast."""


def false_colour(nuclear: NDArray[Any], cytoplasm: NDArray[Any], survey: Survey) -> NDArray[np.uint8]:
    """(rows, columns, 3) RGB, with white glass. The channels may have any pixel size."""
    gain = cv2.resize(levelling_gain(survey), nuclear.shape[::-1], interpolation=cv2.INTER_LINEAR)
    rgb, rows = np.empty((*nuclear.shape, 3), np.uint8), max(1, _BAND_PIXELS // nuclear.shape[1])
    for top in range(0, len(rgb), rows):
        band = slice(top, top + rows)
        rgb[band] = stain(nuclear[band], cytoplasm[band], survey, gain[band])
    return rgb


def stain(nuclear: NDArray[Any], cytoplasm: NDArray[Any], survey: Survey, gain: NDArray[Any]) -> NDArray[np.uint8]:
    """Any part of a slice in colour, given the levelling gain at each of its pixels."""
    haematoxylin = _density(nuclear, survey.nuclear, _NUCLEAR_STRENGTH, gain)
    eosin = _density(cytoplasm, survey.cytoplasm, _CYTOPLASM_STRENGTH, gain)
    colours = [
        cv2.convertScaleAbs(cv2.exp(cv2.addWeighted(haematoxylin, -n, eosin, -c, 0)), alpha=255)
        for n, c in zip(HAEMATOXYLIN, EOSIN, strict=True)
    ]
    return np.asarray(cv2.merge(colours), np.uint8)


def _density(image: NDArray[Any], levels: Levels, strength: float, gain: NDArray[Any]) -> NDArray[np.float32]:
    glass = levels.background + levels.noise
    density = image.astype(np.float32)
    density -= glass
    np.maximum(density, 0, out=density)
    density *= gain
    density *= strength / (levels.top - glass)
    return density


def levelling_gain(survey: Survey) -> NDArray[Any]:
    """For each cell, the slice's mean tissue brightness over that of the cell's surroundings."""
    if not survey.has_tissue:
        return np.ones(survey.mask.shape, np.float32)
    weight = survey.mask.astype(np.float32)
    signal = (survey.cells - survey.cytoplasm.background) * weight
    signal *= weight.sum() / signal.sum()
    window = (_LEVELLING_UM // CELL_UM,) * 2
    local_weight, local_signal = (cv2.blur(cv2.blur(image, window), window) for image in (weight, signal))
    return np.clip((local_weight + 0.01) / (local_signal + 0.01), 0.5, 2.0).astype(np.float32)
