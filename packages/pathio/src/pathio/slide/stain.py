"""Stain normalisation after Macenko et al. (2009): find a slide's two stains, and repaint it in standard ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.slide.record import RGB

_STANDARD_STAINS = np.array([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]])
"""Haematoxylin and eosin, as optical densities of red, green and blue."""
_STANDARD_STRENGTHS = np.array([1.9705, 1.0308])
_STANDARD_DENSITY = np.array([0.35, 0.85, 0.45])
_GAINS = (0.5, 2.0)
"""A ghost of tissue is not blown up to look well stained."""
_STAINED = 0.45
_DENSITY = (-np.log(np.maximum(np.arange(256), 1) / 255)).astype(np.float32)


def optical_density(rgb: RGB, cells: int) -> NDArray[np.float32]:
    """(cells, cells, 3): the mean over each cell of a square."""
    density = cv2.LUT(cv2.resize(rgb, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), _DENSITY)
    return np.asarray(cv2.resize(density, (cells, cells), interpolation=cv2.INTER_AREA), np.float32)


def balancing_table(colours: NDArray[np.floating]) -> RGB:
    """For `cv2.LUT`: scales each optical density so that tissue of these (pixels, 3) colours has the standard mean."""
    density = -np.log(colours.clip(1, 255) / 255)
    stained = density[density.sum(1) > _STAINED]
    gains = (_STANDARD_DENSITY / stained.mean(0).clip(1e-3)).clip(*_GAINS) if len(stained) else np.ones(3)
    return np.asarray(np.round(255 * np.exp(-np.outer(_DENSITY, gains))), np.uint8)[np.newaxis]


@dataclass(frozen=True, eq=False)
class StainNormaliser:
    matrix: NDArray[np.float32]
    """From a slide's optical densities to the standard ones."""

    @classmethod
    def fit(cls, tiles: Sequence[RGB]) -> "StainNormaliser":
        density = _DENSITY[np.concatenate([tile[::4, ::4].reshape(-1, 3) for tile in tiles])].astype(np.float64)
        density = density[density.sum(1) > _STAINED]
        if len(density) < 100:
            return cls(np.eye(3, dtype=np.float32))
        # Mixtures of two stains lie in a plane, between the two pure stains. Its first axis is their average.
        plane = np.linalg.eigh(density.T @ density)[1][:, [2, 1]]
        plane *= np.sign(plane[:, 0].sum())
        along, across = (density @ plane).T
        angles = np.percentile(np.arctan2(across, along), [1, 99])
        stains = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane.T
        stains = stains[np.argsort(-stains[:, 0])]  # Haematoxylin absorbs more red.
        if angles[1] - angles[0] < 0.1:  # Too alike to be told apart.
            stains = _STANDARD_STAINS
        unmix = np.linalg.pinv(stains)
        gains = (_STANDARD_STRENGTHS / np.percentile(density @ unmix, 99, axis=0).clip(1e-3)).clip(0.25, 4)
        return cls((unmix * gains @ _STANDARD_STAINS).T.astype(np.float32))

    def __call__(self, rgb: RGB) -> RGB:
        standard = cv2.transform(cv2.LUT(rgb, _DENSITY), -self.matrix)
        return np.asarray(cv2.convertScaleAbs(cv2.exp(np.minimum(standard, 0)), alpha=255), np.uint8)
