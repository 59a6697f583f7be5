"""The whole model: ensemble, slide vector, booster, calibration and threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ihcreq.booster import Booster
from ihcreq.ensemble import Ensemble, TileOutputs
from ihcreq.errors import IhcreqError
from ihcreq.feature_space import FeatureSpace
from ihcreq.members.heads import Heads
from ihcreq.members.interface import MemberKind, Runtime
from ihcreq.slide_vector import baselines, slide_vector
from ihcreq.slides import LabelledSlide, Tiles
from mil3d.calibration import Platt
from mil3d.folds import patient_folds, patients_by_class
from mil3d.thresholds import threshold_for

FEWEST_PATIENTS = 3
"""Of each class. The booster is tested on one, learns from another, whose tiles were scored by a third's members."""


@dataclass(frozen=True)
class Settings:
    kind: MemberKind = field(default_factory=Heads)
    members: int = 3
    sensitivity: float = 0.9
    prevalence: float | None = None
    """The share of the site's slides that need IHC. None is the training set's."""
    seed: int = 0

    def __post_init__(self) -> None:
        if (
            self.members < 2
            or not 0 < self.sensitivity <= 1
            or not 0 < (self.prevalence or 0.5) < 1
            or self.prevalence == 0
        ):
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
    vector: NDArray[np.float64]
    unfamiliar_share: float
    """Of the tiles. Above a half, the slide is far from the training data, and its score means little."""
    unfamiliar: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """For each tile, whether it is so far from the training data that its own output means nothing."""
    piece_scores: Mapping[int, float] = field(default_factory=dict)
    """What each piece would score alone."""


@dataclass(frozen=True, eq=False)
class Requester:
    ensemble: Ensemble
    space: FeatureSpace
    booster: Booster
    calibration: Platt
    threshold: float

    def assess(self, tiles: Tiles) -> Assessment:
        if tiles.features.shape[1] != (width := len(self.space.range.mean)):
            raise IhcreqError(f"The tiles have {tiles.features.shape[1]} features, but the model takes {width}.")
        outputs = self.ensemble(tiles)
        vector = slide_vector(self.space, tiles, outputs)
        raw = self.booster(vector[np.newaxis], np.array([_baseline(outputs)]))
        score = float(expit(self.calibration.log_odds(raw))[0])
        unfamiliar = float(self.space.unfamiliar(tiles.features).mean())
        return Assessment(score, score >= self.threshold, outputs, vector, unfamiliar, np.zeros(len(tiles), bool))


def fit_requester(
    slides: Sequence[LabelledSlide], settings: Settings | None = None, runtime: Runtime | None = None
) -> tuple[Requester, NDArray[np.float64]]:
    """The model, and each slide's out-of-fold score, from which its threshold was set."""
    settings, runtime = settings or Settings(), runtime or Runtime()
    requested, patients = np.array([s.requested for s in slides], bool), [s.patient for s in slides]
    check_patients(requested, patients, FEWEST_PATIENTS)
    folds = patient_folds(requested, patients, settings.kind.folds, settings.seed)

    def ensemble(among: NDArray[np.bool_]) -> Ensemble:
        chosen = [slides[i] for i in np.flatnonzero(among).tolist()]
        return Ensemble.fit(chosen, settings.kind, settings.members, settings.seed, runtime)

    # The booster must learn from outputs like those it will meet: of members that never saw the patient.
    outputs: dict[int, TileOutputs] = {}
    for fold in np.unique(folds):
        unseen = ensemble(folds != fold)
        outputs |= {i: unseen(slides[i].tiles) for i in np.flatnonzero(folds == fold).tolist()}
    space = FeatureSpace.fit([slide.tiles for slide in slides], settings.seed)
    vectors = np.array([slide_vector(space, slide.tiles, outputs[i]) for i, slide in enumerate(slides)])
    baseline = np.array([_baseline(outputs[i]) for i in range(len(slides))])

    raw = np.empty(len(slides))
    for fold in np.unique(folds):
        rest = folds != fold
        raw[~rest] = Booster.fit(vectors[rest], baseline[rest], requested[rest], settings.seed)(
            vectors[~rest], baseline[~rest]
        )
    calibration = Platt.fit(raw, requested, settings.prevalence)
    scores = expit(calibration.log_odds(raw))
    booster = Booster.fit(vectors, baseline, requested, settings.seed)
    threshold = threshold_for(settings.sensitivity, scores, requested)
    return Requester(ensemble(np.ones(len(slides), bool)), space, booster, calibration, threshold), scores


def check_patients(requested: Sequence[bool] | NDArray[np.bool_], patients: Sequence[str], fewest: int) -> None:
    counts = patients_by_class(requested, patients)
    if min(counts) < fewest:
        raise IhcreqError(
            f"This needs at least {fewest} patients with IHC requested and {fewest} without; "
            f"there are {counts[0]} and {counts[1]}. Add slides."
        )


def _baseline(outputs: TileOutputs) -> float:
    simple = baselines(outputs)
    return float(logit(np.clip([simple["top_tile"], simple["top_k_mean"]], 1e-9, 1 - 1e-9)).mean())
