"""The tissue around each tile. It never reaches into another piece, so no piece changes another's figures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ihcreq.slides import Tiles

RADIUS_UM = 375.0
"""About half a needle core's width, and enough to take in the eight tiles around one of 256 um."""
_SLIDES_SAMPLED = 20


class Neighbourhoods:
    """Where tiles have no centres, a tile's neighbourhood is its whole piece."""

    def __init__(self, tiles: Tiles) -> None:
        self._piece, self._pairs = tiles.by_piece()[1], None
        if tiles.centres_um is not None:
            apart = np.column_stack([tiles.centres_um, 2 * RADIUS_UM * self._piece])
            self._pairs = KDTree(apart).query_pairs(RADIUS_UM, output_type="ndarray").T.copy()
        self.counts = self._sum(np.ones(len(tiles)))

    def mean(self, values: NDArray[np.floating] | NDArray[np.bool_], fewest: float) -> NDArray[np.float64]:
        """Around each tile. Zeros make up `fewest` tiles, so that a crumb of tissue cannot seem widespread."""
        return self._sum(values.astype(np.float64)) / np.maximum(self.counts, fewest)

    def _sum(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._pairs is None:
            return np.asarray(np.bincount(self._piece, values)[self._piece], np.float64)
        one, other = self._pairs
        return values + np.bincount(one, values[other], len(values)) + np.bincount(other, values[one], len(values))


def fewest_neighbours(slides: Sequence[Tiles]) -> float:
    """Half as many as a tile usually has."""
    sample = slides[:: -(-len(slides) // _SLIDES_SAMPLED)]
    return float(np.median(np.concatenate([Neighbourhoods(tiles).counts for tiles in sample]))) / 2
