"""A model for this site, from another site's model and a few dozen local slides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ihcreq.ensemble import Ensemble, Inherited, TileOutputs
from ihcreq.members.interface import Runtime
from ihcreq.operating import HeldOutScores
from ihcreq.pooling import log_loss, peaks
from ihcreq.requester import Requester, Settings, assemble, calibrated, inner_folds, out_of_fold
from ihcreq.slides import LabelledSlide, sample_features
from mil3d import FeatureRange

_WEIGHTS = (0.25, 0.5, 0.75)
"""Of the old ensemble. Another laboratory's is worth the least of these; after a change of scanner it is worth more."""


@dataclass(frozen=True, eq=False)
class Adaptation:
    requester: Requester
    scores: Mapping[str, HeldOutScores]
    """Of the `old`, the `local` and the `adapted` model, each for slides whose patient it had not seen."""
    thresholds: Mapping[str, float]
    """Each of those models' own."""
    unfamiliar_before: NDArray[np.float64]
    """For each slide, the old model's `unfamiliar_share`."""
    old_weight: float
    """The old ensemble's share in each tile's log-odds."""


def adapt_requester(
    old: Requester, slides: Sequence[LabelledSlide], settings: Settings | None = None, runtime: Runtime | None = None
) -> Adaptation:
    """Train on the local slides, and blend in the old ensemble. All else comes from the local slides alone.

    Without `settings`, the new members are of the old ones' kind.
    """
    settings, runtime = settings or Settings(old.ensemble.kind, len(old.ensemble.networks)), runtime or Runtime()
    folds, before, unfamiliar = inner_folds(slides, settings), [], []
    for slide in slides:
        found = old.assess(slide.tiles)
        before.append(found.score)
        unfamiliar.append(found.unfamiliar_share)

    elsewhere = old.reference.features[old.reference.control] if old.reference else None
    there = old.space.range if elsewhere is None else FeatureRange.fit(elsewhere)

    def fit(elsewhere: NDArray[np.float32] | None, training: Sequence[LabelledSlide]) -> Ensemble:
        return Ensemble.fit(training, settings.kind, settings.members, settings.seed, runtime, elsewhere)

    def register(training: Sequence[LabelledSlide]) -> Inherited:
        """Control slides are matched with control slides, so the two sites' mixes of cases need not be alike."""
        here = FeatureRange.fit(sample_features([s.tiles for s in training if not s.requested], settings.seed))
        gain = there.scale / here.scale
        return Inherited(old.ensemble, gain, there.mean - gain * here.mean, _WEIGHTS[0])

    local, inherited = out_of_fold(slides, folds, partial(fit, elsewhere)), out_of_fold(slides, folds, register)
    requested = np.array([slide.requested for slide in slides], bool)

    def blended(weight: float) -> list[TileOutputs]:
        return [own.blended(other, weight) for own, other in zip(local, inherited, strict=True)]

    def loss(weight: float) -> float:
        return log_loss([peaks(s.tiles, own).max() for s, own in zip(slides, blended(weight), strict=True)], requested)

    weight = min(_WEIGHTS, key=loss)
    joined = replace(fit(elsewhere, slides), inherited=replace(register(slides), weight=weight))
    adapted, scores = assemble(joined, slides, blended(weight), folds, settings)
    alone = calibrated(slides, out_of_fold(slides, folds, partial(fit, None)), folds, settings)[2]
    compared = {"old": HeldOutScores.of(slides, np.array(before)), "local": alone}
    return Adaptation(
        adapted,
        compared | {"adapted": HeldOutScores.of(slides, scores)},
        {
            "old": old.threshold,
            "local": alone.operating_point(settings.sensitivity).threshold,
            "adapted": adapted.threshold,
        },
        np.array(unfamiliar),
        weight,
    )
