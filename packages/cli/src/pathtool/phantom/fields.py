"""Seeded random fields and point clouds that are continuous in depth and made a plane at a time."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[Any]
_LAYER_OFFSET = 1000
"""Seeds cannot be negative, and layers above the first slice are."""


@dataclass(frozen=True)
class Field:
    """Smooth noise of unit spread. `scale` is its grain in pixels along z, y and x."""

    seed: tuple[int, ...]
    shape: tuple[int, int]
    scale: tuple[float, float, float]

    def at(self, z: float) -> Plane:
        layer, part = divmod(z / self.scale[0], 1)
        above, below = _layer(self, int(layer)), _layer(self, int(layer) + 1)
        coarse = above * math.cos(part * math.pi / 2) + below * math.sin(part * math.pi / 2)
        return cv2.resize(coarse, self.shape[::-1], interpolation=cv2.INTER_CUBIC)


@lru_cache(maxsize=32)
def _layer(field: Field, layer: int) -> Plane:
    size = [math.ceil(n / grain) + 1 for n, grain in zip(field.shape, field.scale[1:], strict=True)]
    return np.random.default_rng((*field.seed, layer + _LAYER_OFFSET)).standard_normal(size, np.float32)


@dataclass(frozen=True)
class Cloud:
    """Points on a jittered lattice, `spacing` apart across and `depth_spacing` apart in depth."""

    seed: tuple[int, ...]
    shape: tuple[int, int]
    spacing: float
    depth_spacing: float
    jitter: float = 0.8

    def near(self, z: float, reach: float) -> NDArray[np.float64]:
        """Rows of (distance from z as a share of `reach`, y, x, and four uniform numbers of its own)."""
        layers = range(math.floor((z - reach) / self.depth_spacing), math.floor((z + reach) / self.depth_spacing) + 1)
        points = np.concatenate([_points(self, layer) for layer in layers])
        points[:, 0] = (points[:, 0] - z) / reach
        return np.asarray(points[np.abs(points[:, 0]) < 1])


@lru_cache(maxsize=16)
def _points(cloud: Cloud, layer: int) -> NDArray[np.float64]:
    random = np.random.default_rng((*cloud.seed, layer + _LAYER_OFFSET))
    rows, columns = (np.arange(-1, n / cloud.spacing + 1) for n in cloud.shape)
    y, x = np.meshgrid(rows, columns, indexing="ij")
    points = random.random((y.size, 7))
    points[:, 0] = (layer + points[:, 0]) * cloud.depth_spacing
    lattice = np.column_stack([y.ravel(), (x + y % 2 / 2).ravel()]) + random.random(2)
    points[:, 1:3] = (lattice + (points[:, 1:3] - 0.5) * cloud.jitter) * cloud.spacing
    return points
