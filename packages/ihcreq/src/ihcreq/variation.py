"""How control tissue varies. A linear discriminant looks past that, and needs only the foci's mean to do so."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mil3d import FeatureRange

_SHRINKAGE = 0.1


@dataclass(frozen=True, eq=False)
class Variation:
    scaling: FeatureRange
    precision: NDArray[np.float64]
    """Of the standardised features."""

    @classmethod
    def fit(cls, controls: NDArray[np.float32], elsewhere: NDArray[np.float32] | None = None) -> "Variation":
        """Another site's controls count for half: glands and stroma vary alike everywhere, though stains do not."""
        sites = [(rows, FeatureRange.fit(rows)) for rows in (controls, elsewhere) if rows is not None]
        scores = [(rows - scaling.mean) / scaling.scale for rows, scaling in sites]
        covariance = np.array([z.T @ z / len(z) for z in scores], np.float64).mean(0)
        return cls(sites[0][1], np.linalg.inv((1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.eye(len(covariance))))

    def towards(self, features: NDArray[np.floating]) -> NDArray[np.float32]:
        """The direction that best tells tissue of these mean features from the controls."""
        shift = (features - self.scaling.mean) / self.scaling.scale
        return np.asarray(shift @ self.precision / self.scaling.scale, np.float32)
