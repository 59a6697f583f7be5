"""Which models an evaluation fits, and their predictions for patients left out."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from mil3d import POOLINGS, MILClassifier
from mil3d.bags import Bags
from mil3d.calibration import fit_temperature, soften
from mil3d.folds import patient_folds
from mil3d.metrics import auc, f2_threshold
from mil3d.training import train
from pathtool.evaluations import digest
from pathtool.progress import Progress
from pathtool.triage.bags import CohortBags, View
from pathtool.triage.fits import Fits, training_sets

NEIGHBOURS = (1, 2, 4, 8)
log = logging.getLogger(__name__)
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Design:
    classifier: MILClassifier = field(default_factory=lambda: MILClassifier(random_state=0))
    folds: int | None = 5
    """None leaves one patient out."""
    compare: bool = False
    """Also make the paper's two tables."""

    def model(self, pooling: str, neighbours: int) -> MILClassifier:
        model: MILClassifier = clone(self.classifier).set_params(pooling=pooling, neighbours=neighbours)
        return model

    def candidates(self) -> dict[str, list[MILClassifier]]:
        """Table 2: each pooling's models, one for each window."""
        poolings = POOLINGS if self.compare else ()
        return {name: [self.model(name, m) for m in ((0,) if name == "none" else NEIGHBOURS)] for name in poolings}

    def models(self) -> list[MILClassifier]:
        """The classifier itself, and then every candidate."""
        return [self.classifier, *(model for group in self.candidates().values() for model in group)]


@dataclass(frozen=True, eq=False)
class Nested:
    """Predictions whose every choice was made without the patient's own fold."""

    risk: Floats
    called: NDArray[np.bool_]
    """Whether the risk reached the F2 threshold of its fold."""
    calibrated: Floats
    neighbours: list[int]
    """The window that each fold chose."""


class Study:
    def __init__(self, features: CohortBags, design: Design, folder: Path) -> None:
        """Fits are kept under `folder`, which must be of these features and labels alone."""
        self.features, self.design, self._folder = features, design, folder
        cohort, seed = features.cohort, design.classifier.random_state
        seed = seed if isinstance(seed, int) else 0
        self.folds = patient_folds(cohort.labels, cohort.patients, design.folds, seed)
        # With five outer folds these are the same, and the fit without folds i and j serves both.
        self._inner = patient_folds(cohort.labels, cohort.patients, 5, seed)
        self._everyone, self._truth = np.ones(len(self.folds), bool), np.array(cohort.truth)
        self._outer_sets = training_sets(self.folds, self._everyone)
        self._fits: dict[str, Fits] = {}
        self.views = features.views() if design.compare else []

    def run(self, progress: Progress) -> None:
        """Fit all that is missing, after saying how long it should take."""
        nested = [*self._outer_sets, *(s for outer in self._outer_sets for s in training_sets(self._inner, outer))]
        plan = {self._fits_of(self.design.model("none", 0), view): self._outer_sets for view in self.views}
        plan |= {self._fits_of(model): nested for model in self.design.models()}
        costs = {fits: self._cost(fits) for fits in plan}
        missing = {fits: len(fits.missing(sets)) for fits, sets in plan.items()}
        total = sum(count * costs[fits] for fits, count in missing.items())
        if total:
            count = sum(missing.values())
            seconds = total * self._seconds_a_unit(max(plan, key=lambda fits: costs[fits]))
            log.info("Fitting %d models should take about %s.", count, timedelta(seconds=round(seconds)))
        with progress("Cross-validating", total) as advance:
            for fits, sets in plan.items():
                fits.fit(sets, lambda amount, cost=costs[fits]: advance(amount * cost))  # type: ignore[misc]

    def risk(self, model: MILClassifier, view: View | None = None, alone: bool = False) -> Floats:
        fits = self._fits_of(model, view)
        return fits.risk(fits.out_of_fold(self.folds, self._everyone, alone), self.features.cohort.high_risk)

    def nested(self, models: Sequence[MILClassifier]) -> Nested:
        """In each fold, choose among `models` and set threshold and temperature on the other folds alone."""
        risk, called, calibrated = np.zeros((3, len(self.folds)))
        high_risk, chosen = self.features.cohort.high_risk, []
        for training in self._outer_sets:
            truth = self._truth[training]
            inner = {fits: fits.out_of_fold(self._inner, training) for fits in map(self._fits_of, models)}
            risks = {fits: fits.risk(probabilities, high_risk) for fits, probabilities in inner.items()}
            scores = [auc(truth, values, np.ones((1, len(truth))))[0] for values in risks.values()]
            fits = list(inner)[int(np.argmax(scores))]
            temperature = fit_temperature(np.searchsorted(fits.classes, fits.labels[training]), inner[fits])
            held_out = fits.out_of_fold(self.folds, self._everyone)[~training]
            risk[~training] = fits.risk(held_out, high_risk)
            called[~training] = risk[~training] >= f2_threshold(truth, risks[fits])
            calibrated[~training] = fits.risk(soften(held_out, temperature), high_risk)
            chosen.append(fits.model.neighbours)
        return Nested(risk, called.astype(bool), calibrated, chosen)

    def _fits_of(self, model: MILClassifier, view: View | None = None) -> Fits:
        whole = view is None or view == self.views[-1]
        key = digest(sorted(settings_of(model).items()), None if whole else view)
        if key not in self._fits:
            bags = self.features.bags(model, view)
            self._fits[key] = Fits(model, bags, self.features.cohort.labels, self._folder / key)
        return self._fits[key]

    def _step_cost(self, fits: Fits) -> float:
        """Patches through the network in one step, plus the step's fixed cost in the same unit."""
        slices = np.mean([sum(item is not None for item in bag) for bag in fits.bags])
        patches = np.mean([count for count in self.features.patches.values() if count])
        return float(fits.model.batch_size * slices * min(patches, fits.model.max_patches or patches) + 150)

    def _cost(self, fits: Fits) -> float:
        """Of a usual fit, which has 70% of the cohort."""
        steps = fits.model.schedule().steps(round(0.7 * len(fits.bags)))
        return self._step_cost(fits) * steps * fits.model.members

    def _seconds_a_unit(self, fits: Fits) -> float:
        """Timed on one pass over the cohort, after a first that pays for warming up."""
        trial, bags = clone(fits.model).set_params(epochs=1), Bags(fits.bags)
        pupil = trial.prepare(bags, fits.labels)[0]
        for _ in range(2):
            started = time.perf_counter()
            train(pupil, bags, trial.schedule())
        return float((time.perf_counter() - started) / trial.schedule().steps(len(bags)) / self._step_cost(fits))


def settings_of(model: MILClassifier) -> dict[str, Any]:
    return {name: value for name, value in model.get_params().items() if name != "device"}
