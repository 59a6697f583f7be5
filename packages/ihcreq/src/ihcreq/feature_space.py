"""Where the training tiles lie among the frozen encoder's features, which every member shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ihcreq.neighbourhoods import Neighbourhoods, fewest_neighbours
from ihcreq.slides import Features, Tiles, sample_features
from mil3d import FeatureRange

COMPONENTS = 25
_RESIDUAL, _SHIFT = 1.35, 0.6
"""The limits, as multiples of the residual of a kind of tissue that the axes never met.

New cores of the same laboratory leave up to 1.3 times that, and another organ 1.4 times or more. Another laboratory's
may leave less, but all in one direction: their shift is 0.7 or more, and that of varied tissue at home about 0.5.
"""
_OVER_RESIDUALS, _OVER_SHIFTS = 1.1, 1.25
"""Nor is a limit under this multiple of what 95% of held-out training tiles, or slides, stay within."""
_KINDS, _FOLDS = 16, 4
_REGION_LIMITS = (1.1, 1.25, 1.5, 2.0, 3.0)
_SLIDES_WITH_A_REGION = 0.02


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    range: FeatureRange
    axes: NDArray[np.float32]
    """(components, width): the principal axes of the standardised features."""
    residual_limit: float
    shift_limit: float = np.inf
    region_limit: float = np.inf
    """The strangeness that most of a neighbourhood must pass. Few training slides have such a region."""
    fewest: float = 0.0
    """As `Neighbourhoods.mean` takes it."""

    @classmethod
    def fit(cls, slides: Sequence[Tiles], seed: int) -> "FeatureSpace":
        """A patient's slides must lie together, since the limits come from slides that the axes were not fitted to."""
        sample = sample_features(slides, seed)
        space = cls(FeatureRange.fit(sample), np.empty((0, 0), np.float32), np.inf)._with_axes_of(sample, seed)
        first, second = np.array_split(sample, 2)
        later = space._with_axes_of(first, seed).residual(second)
        unmet, shifts = space._among_unmet_kinds(sample, slides[len(slides) // 2 :], seed)
        space = replace(
            space,
            residual_limit=max(_RESIDUAL * unmet, _OVER_RESIDUALS * float(np.percentile(later, 95))),
            shift_limit=max(_SHIFT * unmet, _OVER_SHIFTS * float(np.percentile(shifts, 95))),
            fewest=fewest_neighbours(slides),
        )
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
        return _size(self._left(features))

    def strangeness(self, features: Features) -> NDArray[np.float32]:
        """For one slide's tiles. Above 1 for a tile that is extreme, or varies in ways that no training tile did, as
        another organ's do; and for all of them if they share a shift, as another laboratory's do.
        """
        left, extreme = self._left(features), self.range.distance(features) / max(self.range.limit, 1e-9)
        own = np.maximum(extreme, _size(left) / max(self.residual_limit, 1e-9))
        return np.asarray(own + (_shift(left) > self.shift_limit))

    def regions(self, strangeness: NDArray[np.float32], around: Neighbourhoods) -> NDArray[np.bool_]:
        """The tiles amid unfamiliar tissue. Lone unfamiliar tiles are on every slide, and mean nothing."""
        beyond = strangeness > self.region_limit
        return around.mean(beyond, self.fewest) > 0.5 if beyond.any() else beyond

    def _with_axes_of(self, rows: Features, seed: int) -> "FeatureSpace":
        from sklearn.decomposition import PCA  # Slow to import, and scoring does without it.

        count = max(1, min(COMPONENTS, len(rows) - 1, rows.shape[1] // 2))
        pca = PCA(count, svd_solver="randomized", random_state=seed).fit((rows - self.range.mean) / self.range.scale)
        return replace(self, axes=np.ascontiguousarray(pca.components_, np.float32))

    def _among_unmet_kinds(self, sample: Features, later: Sequence[Tiles], seed: int) -> tuple[float, list[float]]:
        """The median residual, and each `later` slide's shift, where every tile is held out with its slide and with its
        kind: a small cohort lacks whole kinds.
        """
        from sklearn.cluster import KMeans

        components = self.components(sample)
        kinds = KMeans(min(_KINDS, len(np.unique(components[:, 0]))), n_init=1, random_state=seed).fit(components)
        folds, parts = kinds.labels_ % _FOLDS, np.arange(len(sample)) * _FOLDS // len(sample)

        def without(fold: int, allowed: NDArray[np.bool_]) -> "FeatureSpace":
            known = sample[(folds != fold) & allowed]
            return self._with_axes_of(known, seed) if len(known) > 1 else self

        residuals = [without(n, parts != n).residual(sample[(folds == n) & (parts == n)]) for n in range(_FOLDS)]
        earlier, shifts = [without(n, parts < _FOLDS / 2) for n in range(_FOLDS)], []
        for tiles in later:
            own, left = kinds.predict(self.components(tiles.features)) % _FOLDS, np.empty_like(tiles.features, "f4")
            for fold, space in enumerate(earlier):
                left[own == fold] = space._left(tiles.features[own == fold])
            shifts.append(_shift(left))
        return float(np.median(np.concatenate(residuals).tolist() or 0)), shifts

    def _left(self, features: Features) -> NDArray[np.float32]:
        scores = (features - self.range.mean) / self.range.scale
        return np.asarray(scores - scores @ self.axes.T @ self.axes)


def _size(left: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", left, left) / left.shape[1]))


def _shift(left: NDArray[np.float32]) -> float:
    """How much of what the axes leave is common to both halves of a slide.

    A stain or a scanner moves every tile and odd tissue only some, so each half's most familiar quarter speaks for it.
    """
    if len(left) < 2:
        return 0.0
    first, second = (half[_size(half).argsort()[: -(-len(half) // 4)]].mean(0) for half in np.array_split(left, 2))
    return float(np.sqrt(max(0.0, (first * second).mean())))
