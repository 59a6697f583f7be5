"""The range of the training features: for standardising, and for noticing input that lies outside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SCALE_FLOOR = 0.1
"""No feature's scale is below this share of the usual one, or a nearly constant feature would explode."""
_MARGIN = 1.25


@dataclass(frozen=True, eq=False)
class FeatureRange:
    mean: NDArray[np.float32]
    scale: NDArray[np.float32]
    limit: float
    """A patch farther from the mean than this is unlike the training patches."""

    @classmethod
    def fit(cls, patches: NDArray[Any]) -> "FeatureRange":
        """From a sample of training patches, (count, features)."""
        mean, spread = patches.mean(0, dtype=np.float64), patches.std(0, dtype=np.float64)
        varying = spread[spread > 0]
        scale = np.maximum(spread, _SCALE_FLOOR * np.median(varying) if varying.size else 1.0)
        unlimited = cls(mean.astype(np.float32), scale.astype(np.float32), np.inf)
        return cls(unlimited.mean, unlimited.scale, _MARGIN * float(np.percentile(unlimited.distance(patches), 95)))

    def distance(self, patches: NDArray[Any]) -> NDArray[np.float32]:
        """Each patch's root mean square z-score."""
        scores = patches - self.mean
        scores /= self.scale
        distances: NDArray[np.float32] = np.sqrt(np.einsum("ij,ij->i", scores, scores) / scores.shape[1])
        return distances

    def unfamiliar(self, patches: NDArray[Any]) -> NDArray[np.bool_]:
        return self.distance(patches) > self.limit
