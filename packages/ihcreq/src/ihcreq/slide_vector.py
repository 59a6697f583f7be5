"""A slide as one vector. Nothing here can be given a label."""

import numpy as np
from numpy.typing import NDArray

from ihcreq.ensemble import TileOutputs
from ihcreq.feature_space import FeatureSpace
from ihcreq.slides import Tiles

TOP_K = 3


def slide_vector(space: FeatureSpace, tiles: Tiles, outputs: TileOutputs) -> NDArray[np.float64]:
    """For ambiguous tiles and then certain ones: median, mean, variance and kurtosis of each component, the
    ensemble's probability variance and loss variance, and the count. A group without tiles is NaN but for its count.
    """
    components = space.components(tiles.features).astype(np.float64)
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
