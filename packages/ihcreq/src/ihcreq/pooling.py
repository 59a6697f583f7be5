"""From tiles to one score a piece: its worst spot, and how abnormal its most abnormal stretch is.

A slide scores as its highest piece. So a repeated level changes nothing, and no benign core talks a focus down.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
_PEAK_SHARES = (0.25, 0.5, 0.75, 1.0)
"""None is 0: whatever the training slides were like, a small focus must count."""
_FREEDOM = 10.0
_SMALL_FOCI, _MOST_DISCOUNT = 0.25, 1 / 3
"""As shares of the way from a control's median tile to a requested slide's top tiles."""


class Levels(NamedTuple):
    """For each piece, the log-odds of its top tiles and of its median tile, and how many tiles it has."""

    top: Floats
    median: Floats
    size: Floats

    @classmethod
    def of(cls, tiles: Tiles, outputs: TileOutputs) -> "Levels":
        logits, (names, piece) = outputs.logits.mean(0), tiles.by_piece()
        ranked = [np.sort(logits[piece == number]) for number in range(len(names))]
        return cls(*np.array([(own[-TOP_K:].mean(), np.median(own), len(own)) for own in ranked]).T)


def log_loss(raw: ArrayLike, requested: NDArray[np.bool_]) -> float:
    """Of slide scores once they are calibrated, summed over the slides."""
    log_odds = Platt.fit(raw, requested).log_odds(raw)
    return float(np.logaddexp(0, np.where(requested, -log_odds, log_odds)).sum())


@dataclass(frozen=True)
class Peak:
    """A piece's top tiles, less what all its tissue is raised by, as a new patient's or another day's often is.

    The discount is bounded, so that a piece that is abnormal throughout still stands out.
    """

    usual: float
    """A control's median tile."""
    most_discount: float
    """0 if the requested training slides are themselves raised throughout."""
    enough: float
    """A piece with fewer tiles may be nothing but focus, and is discounted less."""

    @classmethod
    def fit(cls, levels: Sequence[Levels], requested: NDArray[np.bool_], enough: float) -> "Peak":
        usual = float(
            np.median([np.median(own.median) for own, label in zip(levels, requested, strict=True) if not label])
        )
        highest = np.array([(own.top.max(), own.median[own.top.argmax()]) for own in levels])
        gap, raised = (np.median(highest[requested], axis=0) - usual).tolist()
        return cls(usual, _MOST_DISCOUNT * gap if gap > 0 and raised < _SMALL_FOCI * gap else 0.0, enough)

    def __call__(self, levels: Levels) -> Floats:
        most = self.most_discount * np.minimum(levels.size / self.enough, 1)
        return levels.top - np.clip(levels.median - self.usual, 0, most)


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
    peak: Peak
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
        levels = [Levels.of(slide.tiles, own) for slide, own in zip(slides, outputs, strict=True)]
        peak = Peak.fit(levels, requested, 2 * fewest)
        figures = [
            np.column_stack([peak(own), unseen[fold](slide.tiles, Neighbourhoods(slide.tiles))])
            for slide, own, fold in zip(slides, levels, folds, strict=True)
        ]

        def scores(weights: Floats) -> Floats:
            return np.array([(pieces @ weights).max() for pieces in figures])

        spread = np.std([pieces.max(0) for pieces in figures], axis=0).clip(1e-6)
        mixes = np.array([(share, 1 - share) for share in _PEAK_SHARES]) / spread
        # Each mix counts by its likelihood, which moves less from cohort to cohort than the best mix does.
        weights = softmax([-log_loss(scores(mix), requested) for mix in mixes]) @ mixes
        return cls(peak, Extent.fit(means, requested, fewest), *weights.tolist()), scores(weights)

    def __call__(self, tiles: Tiles, outputs: TileOutputs, around: Neighbourhoods) -> Floats:
        """Each piece's uncalibrated score."""
        peak, extent = self.peak(Levels.of(tiles, outputs)), self.extent(tiles, around)
        return self.peak_weight * peak + self.extent_weight * extent
