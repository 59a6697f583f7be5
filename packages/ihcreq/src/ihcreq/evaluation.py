"""Predictions for patients left out. Members, pooling, calibration and threshold never see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ihcreq.errors import IhcreqError
from ihcreq.members.interface import Runtime
from ihcreq.requester import FEWEST_PATIENTS, Assessment, Requester, Settings, check_patients, fit_requester
from ihcreq.slides import LabelledSlide
from mil3d.folds import patient_folds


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


def hold_out(
    training: Sequence[LabelledSlide], test: Sequence[LabelledSlide], settings: Settings, runtime: Runtime | None = None
) -> list[HeldOut]:
    """One for each of `test`. Scores keep the training slides' prevalence, at which they can be checked."""
    if shared := {slide.patient for slide in training} & {slide.patient for slide in test}:
        raise IhcreqError(f"Patient {min(shared)} has slides in both `training` and `test`. Keep them on one side.")
    requester, _ = fit_requester(training, replace(settings, prevalence=None), runtime)
    thresholds = {point.aim: point.threshold for point in requester.operating_points(settings.sensitivity)}
    return [HeldOut.of(slide, requester, thresholds) for slide in test]


def cross_validate(
    slides: Sequence[LabelledSlide], settings: Settings, folds: int = 5, runtime: Runtime | None = None
) -> list[HeldOut]:
    """One for each slide, from folds of patients."""
    requested, patients = [slide.requested for slide in slides], [slide.patient for slide in slides]
    check_patients(requested, patients, FEWEST_PATIENTS + 2)
    assigned = patient_folds(requested, patients, folds, settings.seed)
    results: dict[int, HeldOut] = {}
    for fold in np.unique(assigned).tolist():
        training, test = (np.flatnonzero(side).tolist() for side in (assigned != fold, assigned == fold))
        found = hold_out([slides[i] for i in training], [slides[i] for i in test], settings, runtime)
        results |= {index: replace(one, fold=fold) for index, one in zip(test, found, strict=True)}
    return [results[index] for index in range(len(slides))]
