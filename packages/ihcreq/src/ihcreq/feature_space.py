"""Where the training tiles lie among the frozen encoder's features, which every member shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ihcreq.neighbourhoods import Neighbourhoods, fewest_neighbours
from ihcreq.slides import Features, Tiles, sample_features
from mil3d import FeatureRange

COMPONENTS = 25
_OVER_MEDIAN, _OVER_TAIL = 1.5, 1.1
"""New cores of the same laboratory leave up to 1.3 times the median residual, and another organ 1.6 times or more."""
_REGION_LIMITS = (1.1, 1.25, 1.5, 2.0, 3.0)
_SLIDES_WITH_A_REGION = 0.02


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    range: FeatureRange
    axes: NDArray[np.float32]
    """(components, width): the principal axes of the standardised features."""
    residual_limit: float
    region_limit: float = np.inf
    """The strangeness that most of a neighbourhood must pass. Few training slides have such a region."""
    fewest: float = 0.0
    """As `Neighbourhoods.mean` takes it."""

    @classmethod
    def fit(cls, slides: Sequence[Tiles], seed: int) -> "FeatureSpace":
        from sklearn.decomposition import PCA  # Slow to import, and scoring does without it.

        sample = sample_features(slides, seed)
        scaling, (first, second) = FeatureRange.fit(sample), np.array_split(sample, 2)

        def on(rows: Features) -> "FeatureSpace":
            count = max(1, min(COMPONENTS, len(rows) - 1, rows.shape[1] // 2))
            pca = PCA(count, svd_solver="randomized", random_state=seed).fit((rows - scaling.mean) / scaling.scale)
            return cls(scaling, np.ascontiguousarray(pca.components_, np.float32), np.inf)

        # Axes fit their own tiles too well, so the limit comes from slides that they were not fitted to.
        median, tail = np.percentile(on(first).residual(second), [50, 95]).tolist()
        limit = max(_OVER_MEDIAN * median, _OVER_TAIL * tail)
        space = replace(on(sample), residual_limit=limit, fewest=fewest_neighbours(slides))
        limits, with_a_region = np.array(_REGION_LIMITS), np.zeros(len(_REGION_LIMITS))
        for tiles in slides:
            strangeness, around = space.strangeness(tiles.features), Neighbourhoods(tiles)
            with_a_region += [replace(space, region_limit=at).regions(strangeness, around).any() for at in limits]
        rare = limits[with_a_region <= _SLIDES_WITH_A_REGION * len(slides)]
        return replace(space, region_limit=float(rare.min(initial=limits[-1])))

    def components(self, features: Features) -> NDArray[np.float32]:
        return np.asarray((features - self.range.mean) / self.range.scale @ self.axes.T)

    def residual(self, features: Features) -> NDArray[np.float32]:
        """For each tile, the root mean square of what the axes leave unexplained."""
        left = (features - self.range.mean) / self.range.scale - self.components(features) @ self.axes
        return np.asarray(np.sqrt(np.square(left).mean(1)))

    def strangeness(self, features: Features) -> NDArray[np.float32]:
        """Above 1 for a tile that is extreme, or varies in ways that no training tile did, as another organ's do."""
        extreme = self.range.distance(features) / max(self.range.limit, 1e-9)
        return np.asarray(np.maximum(extreme, self.residual(features) / max(self.residual_limit, 1e-9)))

    def regions(self, strangeness: NDArray[np.float32], around: Neighbourhoods) -> NDArray[np.bool_]:
        """The tiles amid unfamiliar tissue. Lone unfamiliar tiles are on every slide, and mean nothing."""
        beyond = strangeness > self.region_limit
        return around.mean(beyond, self.fewest) > 0.5 if beyond.any() else beyond
