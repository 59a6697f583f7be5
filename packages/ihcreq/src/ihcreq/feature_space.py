"""Where the training tiles lie among the frozen encoder's features, which every member shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from ihcreq.slides import Tiles
from mil3d import FeatureRange

COMPONENTS = 25
_SAMPLE = 10_000
_MARGIN = 1.4

Features = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    range: FeatureRange
    axes: Features
    """(components, width): the principal axes of the standardised features."""
    residual_limit: float

    @classmethod
    def fit(cls, slides: Sequence[Tiles], seed: int) -> "FeatureSpace":
        random, share = np.random.default_rng(seed), -(-_SAMPLE // len(slides))
        sample = np.concatenate([tiles.features[random.permutation(len(tiles))[:share]] for tiles in slides])
        scaling, (first, second) = FeatureRange.fit(sample), np.array_split(sample, 2)

        def on(rows: Features) -> "FeatureSpace":
            count = max(1, min(COMPONENTS, len(rows) - 1, rows.shape[1] // 2))
            pca = PCA(count, svd_solver="randomized", random_state=seed).fit((rows - scaling.mean) / scaling.scale)
            return cls(scaling, np.ascontiguousarray(pca.components_, np.float32), np.inf)

        # Axes fit their own tiles too well, so the limit comes from slides that they were not fitted to.
        return replace(on(sample), residual_limit=_MARGIN * float(np.percentile(on(first).residual(second), 95)))

    def components(self, features: Features) -> Features:
        return np.asarray((features - self.range.mean) / self.range.scale @ self.axes.T)

    def residual(self, features: Features) -> Features:
        """For each tile, the root mean square of what the axes leave unexplained."""
        left = (features - self.range.mean) / self.range.scale - self.components(features) @ self.axes
        return np.asarray(np.sqrt(np.square(left).mean(1)))

    def unfamiliar(self, features: Features) -> NDArray[np.bool_]:
        """Tiles that are extreme, or that vary in ways that no training tile did, as another laboratory's do."""
        return self.range.unfamiliar(features) | (self.residual(features) > self.residual_limit)
