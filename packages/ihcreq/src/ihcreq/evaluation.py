"""Predictions for patients left out. Members, PCA, booster, calibration and threshold never see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ihcreq.errors import IhcreqError
from ihcreq.members.interface import Runtime
from ihcreq.requester import FEWEST_PATIENTS, Assessment, Requester, Settings, check_patients, fit_requester
from ihcreq.slides import LabelledSlide
from ihcreq.thresholds import threshold_for
from mil3d.folds import patient_folds

SENSITIVITIES = (0.6, 0.75, 0.9)
"""The paper's three operating points."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    assessment: Assessment
    thresholds: Mapping[float, float]
    """By the sensitivity that each aims at."""
    focus_probabilities: Sequence[float]
    """For each outlined focus, the mean over its tiles."""
    fold: int = 0

    @classmethod
    def of(cls, slide: LabelledSlide, requester: Requester, thresholds: Mapping[float, float]) -> "HeldOut":
        foci = [float(requester.ensemble(focus).probability.mean()) for focus in slide.foci]
        return cls(requester.assess(slide.tiles), thresholds, foci)


def operating_thresholds(slides: Sequence[LabelledSlide], scores: np.ndarray, stated: float) -> dict[float, float]:
    requested = [slide.requested for slide in slides]
    return {aim: threshold_for(aim, scores, requested) for aim in sorted({*SENSITIVITIES, stated})}


def cross_validate(
    slides: Sequence[LabelledSlide],
    settings: Settings,
    folds: int = 5,
    runtime: Runtime | None = None,
    groups: Sequence[str] | None = None,
) -> list[HeldOut]:
    """One for each slide. Scores are calibrated to the cohort's own prevalence, where they can be checked.

    With `groups`, such as each slide's site, every group is held out in turn, and a fold is a group's place in sorted
    order. A patient who is also in another group is then left out of training too.
    """
    requested, patients = [slide.requested for slide in slides], [slide.patient for slide in slides]
    check_patients(requested, patients, FEWEST_PATIENTS + 2)
    if groups is None:
        assigned = patient_folds(requested, patients, folds, settings.seed)
    elif len(groups) != len(slides) or len(set(groups)) < 2:
        raise IhcreqError("Give `groups` one name for each slide, and at least two different names.")
    else:
        assigned = np.unique(groups, return_inverse=True)[1]
    results = {}
    for fold in np.unique(assigned).tolist():
        tested = {patients[i] for i in np.flatnonzero(assigned == fold).tolist()}
        training = [slide for slide in slides if slide.patient not in tested]
        requester, scores = fit_requester(training, replace(settings, prevalence=None), runtime)
        thresholds = operating_thresholds(training, scores, settings.sensitivity)
        for index in np.flatnonzero(assigned == fold).tolist():
            results[index] = replace(HeldOut.of(slides[index], requester, thresholds), fold=fold)
    return [results[index] for index in range(len(slides))]
