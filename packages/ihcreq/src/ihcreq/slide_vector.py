"""A slide as one vector. Nothing here can be given a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from ihcreq.ensemble import TileOutputs
from ihcreq.slides import Tiles
from mil3d.scaling import FeatureRange

COMPONENTS = 25
TOP_K = 3
_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The range and the principal axes of the frozen encoder's features, which every member shares."""

    range: FeatureRange
    axes: NDArray[np.float32]
    """(components, width)."""

    @classmethod
    def fit(cls, slides: Sequence[Tiles], seed: int) -> "FeatureSpace":
        random, share = np.random.default_rng(seed), -(-_SAMPLE // len(slides))
        sample = np.concatenate([tiles.features[random.permutation(len(tiles))[:share]] for tiles in slides])
        pca = PCA(min(COMPONENTS, *sample.shape), svd_solver="randomized", random_state=seed).fit(sample)
        return cls(FeatureRange.fit(sample), np.ascontiguousarray(pca.components_, np.float32))


def slide_vector(space: FeatureSpace, tiles: Tiles, outputs: TileOutputs) -> NDArray[np.float64]:
    """For ambiguous tiles and then certain ones: median, mean, variance and kurtosis of each component, the
    ensemble's probability variance and loss variance, and the count. A group without tiles is NaN but for its count.
    """
    components = ((tiles.features - space.range.mean) @ space.axes.T).astype(np.float64)
    parts = []
    for group in (outputs.ambiguous, ~outputs.ambiguous):
        moments, spreads = np.full((4, len(space.axes)), np.nan), [np.nan, np.nan]
        if group.any():
            values = components[group]
            mean, variance = values.mean(0), values.var(0)
            moments[:3] = np.median(values, 0), mean, variance
            np.divide(((values - mean) ** 4).mean(0), variance**2, out=moments[3], where=variance > 1e-12)
            spreads = [outputs.variance[group].mean(), outputs.loss_variance[group].mean()]
        parts += [*moments.ravel(), *spreads, group.sum()]
    return np.array(parts)


def baselines(outputs: TileOutputs) -> dict[str, float]:
    """Slide scores that need no training."""
    ranked = np.sort(outputs.probability)[::-1]
    return {
        "top_tile": float(ranked[0]),
        "top_k_mean": float(ranked[:TOP_K].mean()),
        "ambiguous_area": float(outputs.ambiguous.sum()),
    }
