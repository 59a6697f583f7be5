"""From tiles to one score a piece: its worst spot, and how abnormal its most abnormal stretch is.

A slide scores as its highest piece. So a repeated level changes nothing, and no benign core talks a focus down.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from ihcreq.ensemble import TileOutputs
from ihcreq.neighbourhoods import Neighbourhoods, fewest_neighbours
from ihcreq.slide_vector import TOP_K
from ihcreq.slides import LabelledSlide, Tiles
from mil3d import FeatureRange
from mil3d.calibration import Platt

Floats = NDArray[np.float64]
_PEAK_SHARES = (1 / 3, 1.0)
"""Neither is 0: whatever the training slides were like, a small focus must count."""
_FREEDOM = 10.0


def peaks(tiles: Tiles, outputs: TileOutputs) -> Floats:
    """For each piece, the mean log-odds of its top tiles.

    The piece's other tiles are not subtracted: beside frank cancer, that hides the focus.
    """
    logits, (names, piece) = outputs.logits.mean(0), tiles.by_piece()
    return np.array([np.sort(logits[piece == number])[-TOP_K:].mean() for number in range(len(names))])


def log_loss(raw: ArrayLike, requested: NDArray[np.bool_]) -> float:
    """Of slide scores once they are calibrated, summed over the slides."""
    log_odds = Platt.fit(raw, requested).log_odds(raw)
    return float(np.logaddexp(0, np.where(requested, -log_odds, log_odds)).sum())


@dataclass(frozen=True, eq=False)
class Extent:
    """Logistic regression on each slide's mean features, applied to the mean of each neighbourhood.

    It sees change that is slight in any one tile but spread over many, and needs no outline.
    """

    direction: NDArray[np.float32]
    usual: float
    """A control slide's value, which counts as 0."""
    fewest: float

    @classmethod
    def fit(cls, means: NDArray[np.float32], requested: NDArray[np.bool_], fewest: float) -> "Extent":
        from sklearn.linear_model import LogisticRegression  # Slow to import, and scoring does without it.

        scaling = FeatureRange.fit(means)
        regression = LogisticRegression(C=_FREEDOM / len(means), class_weight="balanced", max_iter=1000)
        regression.fit((means - scaling.mean) / scaling.scale, requested)
        direction = (regression.coef_[0] / scaling.scale).astype(np.float32)
        return cls(direction, float((means[~requested] @ direction).mean()), fewest)

    def __call__(self, tiles: Tiles, around: Neighbourhoods) -> Floats:
        """For each piece, its highest neighbourhood."""
        names, piece = tiles.by_piece()
        highest = np.full(len(names), -np.inf)
        np.maximum.at(highest, piece, around.mean(tiles.features @ self.direction - self.usual, self.fewest))
        return highest


@dataclass(frozen=True, eq=False)
class Pooling:
    extent: Extent
    peak_weight: float
    extent_weight: float

    @classmethod
    def fit(
        cls, slides: Sequence[LabelledSlide], outputs: Sequence[TileOutputs], folds: NDArray[np.intp]
    ) -> tuple["Pooling", Floats]:
        """From out-of-fold `outputs`. Also gives each slide's uncalibrated score, out of fold."""
        requested, fewest = np.array([s.requested for s in slides], bool), fewest_neighbours([s.tiles for s in slides])
        means = np.array([slide.tiles.features.mean(0, dtype=np.float32) for slide in slides])
        unseen = {fold: Extent.fit(means[folds != fold], requested[folds != fold], fewest) for fold in set(folds)}
        figures = [
            np.column_stack([peaks(slide.tiles, own), unseen[fold](slide.tiles, Neighbourhoods(slide.tiles))])
            for slide, own, fold in zip(slides, outputs, folds, strict=True)
        ]

        def scores(weights: Floats) -> Floats:
            return np.array([(pieces @ weights).max() for pieces in figures])

        spread = np.std([pieces.max(0) for pieces in figures], axis=0).clip(1e-6)
        mixes = np.array([(share, 1 - share) for share in _PEAK_SHARES]) / spread
        # Each mix counts by its likelihood, which moves less from cohort to cohort than the best mix does.
        weights = softmax([-log_loss(scores(mix), requested) for mix in mixes]) @ mixes
        return cls(Extent.fit(means, requested, fewest), *weights.tolist()), scores(weights)

    def __call__(self, tiles: Tiles, outputs: TileOutputs, around: Neighbourhoods) -> Floats:
        """Each piece's uncalibrated score."""
        return self.peak_weight * peaks(tiles, outputs) + self.extent_weight * self.extent(tiles, around)
