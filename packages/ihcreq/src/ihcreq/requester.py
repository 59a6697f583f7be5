"""The whole model: ensemble, pooling, calibration and threshold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ihcreq.booster import Booster
from ihcreq.ensemble import Ensemble, TileOutputs
from ihcreq.errors import IhcreqError
from ihcreq.feature_space import FeatureSpace
from ihcreq.members.heads import Heads
from ihcreq.members.interface import MemberKind, Runtime
from ihcreq.neighbourhoods import Neighbourhoods
from ihcreq.operating import HeldOutScores, OperatingPoint
from ihcreq.pooling import Pooling
from ihcreq.reference import Reference, Unfamiliarity
from ihcreq.slide_vector import slide_vector
from ihcreq.slides import LabelledSlide, Tiles
from mil3d.calibration import Platt
from mil3d.folds import patient_folds, patients_by_class

FEWEST_PATIENTS = 3
"""Of each class. One is held out, and foci without outlines are found by comparing the other two."""
MOST_UNFAMILIAR = 0.5


@dataclass(frozen=True)
class Settings:
    kind: MemberKind = field(default_factory=Heads)
    members: int = 3
    sensitivity: float = 0.9
    prevalence: float | None = None
    """The share of the site's slides that need IHC. None is the training set's."""
    seed: int = 0

    def __post_init__(self) -> None:
        odd_prevalence = self.prevalence is not None and not 0 < self.prevalence < 1
        if self.members < 2 or not 0 < self.sensitivity <= 1 or odd_prevalence:
            raise IhcreqError(
                "Give at least 2 members, a sensitivity above 0 up to 1, and a prevalence between 0 and 1."
            )

    @property
    def members_trained(self) -> int:
        """By one `fit_requester`, at most."""
        return (self.kind.folds + 1) * self.members


@dataclass(frozen=True, eq=False)
class Assessment:
    score: float
    """The calibrated probability that a pathologist would request IHC."""
    request: bool
    outputs: TileOutputs
    unfamiliar_share: float
    """Of the tiles. Above a half, the slide is far from the training data, and its score means little."""
    unfamiliar: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """For each tile, whether most of the tissue around it is far from the training data. An ordinary slide has none."""
    piece_scores: Mapping[int, float] = field(default_factory=dict)
    """What each piece would score alone. The slide's score is the highest. A model of format 1 gives none."""
    why_unfamiliar: Unfamiliarity | None = None
    """If the slide or a region of it is unfamiliar, and the model is of format 2 or later."""


@dataclass(frozen=True, eq=False)
class Requester:
    ensemble: Ensemble
    space: FeatureSpace
    pooling: Pooling | Booster
    calibration: Platt
    threshold: float
    held_out: HeldOutScores | None = None
    """The training slides' scores, out of fold. A model of format 1 has neither these nor a `reference`."""
    reference: Reference | None = None

    def assess(self, tiles: Tiles) -> Assessment:
        if tiles.features.shape[1] != (width := len(self.space.range.mean)):
            raise IhcreqError(f"The tiles have {tiles.features.shape[1]} features, but the model takes {width}.")
        outputs, around = self.ensemble(tiles), Neighbourhoods(tiles)
        if isinstance(self.pooling, Booster):
            raw = self.pooling(slide_vector(self.space, tiles, outputs), outputs)
            score, pieces = float(expit(self.calibration.log_odds(raw))), {}
        else:
            scores = expit(self.calibration.log_odds(self.pooling(tiles, outputs, around)))
            score, pieces = float(scores.max()), dict(zip(tiles.by_piece()[0].tolist(), scores.tolist(), strict=True))

        strangeness, why = self.space.strangeness(tiles.features), None
        strange, regions = strangeness > 1, self.space.regions(strangeness, around)
        share = float(strange.mean())
        if self.reference and (share > MOST_UNFAMILIAR or regions.any()):
            rows = np.flatnonzero(strange if share > MOST_UNFAMILIAR else regions)
            why = self.reference.explain(tiles, outputs, rows[np.argsort(-strangeness[rows])], self.space.range.scale)
        return Assessment(score, score >= self.threshold, outputs, share, regions, pieces, why)

    def with_sensitivity(self, sensitivity: float) -> "Requester":
        """The same model at another operating point. It needs no slides."""
        return replace(self, threshold=self._held_out().operating_point(sensitivity).threshold)

    def operating_points(self, stated: float) -> list[OperatingPoint]:
        """The paper's three, and that of the `stated` sensitivity."""
        return [self._held_out().operating_point(aim) for aim in sorted({0.6, 0.75, 0.9, stated})]

    def _held_out(self) -> HeldOutScores:
        if self.held_out is None:
            raise IhcreqError(
                "This model was saved without its held-out scores, so no new threshold can be set from them. "
                "Adapt it with labelled slides, or train it again."
            )
        return self.held_out


def fit_requester(
    slides: Sequence[LabelledSlide], settings: Settings | None = None, runtime: Runtime | None = None
) -> tuple[Requester, NDArray[np.float64]]:
    """The model, and each slide's out-of-fold score, from which its threshold was set."""
    settings, runtime = settings or Settings(), runtime or Runtime()

    def fit(training: Sequence[LabelledSlide]) -> Ensemble:
        return Ensemble.fit(training, settings.kind, settings.members, settings.seed, runtime)

    folds = inner_folds(slides, settings)
    outputs = out_of_fold(slides, folds, fit)
    return assemble(fit(slides), slides, outputs, folds, settings)


def inner_folds(slides: Sequence[LabelledSlide], settings: Settings) -> NDArray[np.intp]:
    requested, patients = [slide.requested for slide in slides], [slide.patient for slide in slides]
    check_patients(requested, patients, FEWEST_PATIENTS)
    return patient_folds(requested, patients, settings.kind.folds, settings.seed)


def out_of_fold(
    slides: Sequence[LabelledSlide],
    folds: NDArray[np.intp],
    fit: Callable[[Sequence[LabelledSlide]], Callable[[Tiles], TileOutputs]],
) -> list[TileOutputs]:
    """Outputs like those of new slides: each from members that never saw its patient."""
    outputs: dict[int, TileOutputs] = {}
    for fold in np.unique(folds):
        unseen = fit([slides[i] for i in np.flatnonzero(folds != fold).tolist()])
        outputs |= {i: unseen(slides[i].tiles) for i in np.flatnonzero(folds == fold).tolist()}
    return [outputs[i] for i in range(len(slides))]


def calibrated(
    slides: Sequence[LabelledSlide], outputs: Sequence[TileOutputs], folds: NDArray[np.intp], settings: Settings
) -> tuple[Pooling, Platt, HeldOutScores]:
    """From out-of-fold `outputs` to the slides' scores."""
    pooling, raw = Pooling.fit(slides, outputs, folds)
    calibration = Platt.fit(raw, [slide.requested for slide in slides], settings.prevalence)
    return pooling, calibration, HeldOutScores.of(slides, expit(calibration.log_odds(raw)))


def assemble(
    ensemble: Ensemble,
    slides: Sequence[LabelledSlide],
    outputs: Sequence[TileOutputs],
    folds: NDArray[np.intp],
    settings: Settings,
) -> tuple[Requester, NDArray[np.float64]]:
    """All that follows the ensemble, from its out-of-fold `outputs`."""
    pooling, calibration, held_out = calibrated(slides, outputs, folds, settings)
    threshold = held_out.operating_point(settings.sensitivity).threshold
    # The space is checked on the later slides: other patients' at random, however the table is sorted.
    place = np.random.default_rng(settings.seed).permutation(len(slides))[held_out.patients]
    space = FeatureSpace.fit([slides[i].tiles for i in np.argsort(place, kind="stable").tolist()], settings.seed)
    reference = Reference.of(slides, outputs, settings.seed)
    return Requester(ensemble, space, pooling, calibration, threshold, held_out, reference), held_out.scores


def check_patients(requested: Sequence[bool] | NDArray[np.bool_], patients: Sequence[str], fewest: int) -> None:
    counts = patients_by_class(requested, patients)
    if min(counts) < fewest:
        raise IhcreqError(
            f"This needs at least {fewest} patients with IHC requested and {fewest} without; "
            f"there are {counts[0]} and {counts[1]}. Add slides."
        )
