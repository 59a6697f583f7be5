"""Which models an evaluation fits, and their predictions for patients left out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone

from mil3d import POOLINGS, MILClassifier, fit_many
from mil3d.folds import patient_folds
from mil3d.nested import Floats, Mask, Nested, Predict, choose_within_folds, nested_splits, out_of_fold
from pathtool.evaluation.design import HoldOuts, Population
from pathtool.evaluation.fits import Fits
from pathtool.evaluation.folder import EvaluationFolder
from pathtool.progress import Progress
from pathtool.records import Json
from pathtool.triage.bags import Bag, CohortBags, View

NEIGHBOURS = (1, 2, 4, 8)
log = logging.getLogger(__name__)
Probabilities = list[list[list[float]]]
"""(2, samples, classes): of each window, and of its slice of interest alone."""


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


class ModelFits(Fits[Probabilities]):
    """One model's settings over one cohort's bags."""

    def __init__(
        self, model: MILClassifier, bags: Sequence[Bag], labels: Sequence[str], folder: Path | None = None
    ) -> None:
        super().__init__(Probabilities, self._predict, folder)
        self.model, self._bags, self._labels = model, bags, np.array(labels)
        self.classes, self.targets = np.unique(self._labels, return_inverse=True)

    def probabilities(self, training: Mask, alone: bool = False) -> Floats:
        return np.array(self[training][alone])

    def _predict(self, training_sets: Sequence[Mask]) -> Iterator[Probabilities]:
        learnable = [mask for mask in training_sets if len(set(self._labels[mask])) > 1]
        fitted = fit_many(self.model, self._bags, self._labels, [np.flatnonzero(mask) for mask in learnable])
        for mask in training_sets:
            found = np.full((2, len(mask), len(self.classes)), 1 / len(self.classes))
            # A tiny cohort's inner fold may hold one class. It teaches nothing, and says so by even odds.
            if len(set(self._labels[mask])) > 1:
                model, held_out = next(fitted), np.flatnonzero(~mask)
                found[:, held_out] = 0
                places = np.ix_(np.arange(2), held_out, np.searchsorted(self.classes, model.classes_))
                found[places] = window_and_own(model, [self._bags[i] for i in held_out.tolist()])
            yield found.tolist()


class Study:
    def __init__(self, features: CohortBags, design: Design, population: Population, out: EvaluationFolder) -> None:
        self.features, self.design, self._out = features, design, out
        cohort, seed = features.cohort, design.classifier.random_state
        seed = seed if isinstance(seed, int) else 0
        self.hold_outs = HoldOuts(population, cohort.labels, design.folds, seed, fewest=2)
        # With five outer folds these are the same, and the fit without folds i and j serves both.
        self._inner = patient_folds(cohort.labels, cohort.patients, 5, seed)
        self._high_risk = np.isin(np.unique(cohort.labels), cohort.high_risk)
        self._fits: dict[Path, ModelFits] = {}
        self.views = features.views() if design.compare else []

    def run(self, progress: Progress) -> None:
        """Fit all that is missing."""
        nested = nested_splits(self.hold_outs.folds, self._inner)
        plan = {self._fits_of(self.design.model("none", 0), view): self.hold_outs.by_patient for view in self.views}
        plan |= {self._fits_of(model): nested for model in self.design.models()}
        plan[self._fits_of(self.design.classifier)] = [*nested, *self.hold_outs.further]
        missing = {fits: len(fits.missing(parts)) for fits, parts in plan.items()}
        if any(missing.values()):
            log.info("Fitting %d models.", sum(missing.values()))
        # A fit's cost goes with its window, which keeps the time remaining true.
        with progress("Cross-validating", sum(n * (1 + fits.model.neighbours) for fits, n in missing.items())) as go:
            for fits, parts in plan.items():
                fits.fit(parts, partial(lambda cost, count: go(cost * count), 1 + fits.model.neighbours))

    def predictor(self, model: MILClassifier, view: View | None = None, alone: bool = False) -> Predict:
        """Of the risk."""
        return lambda training: self._fits_of(model, view).probabilities(training, alone) @ self._high_risk

    def risk(self, model: MILClassifier, view: View | None = None, alone: bool = False) -> Floats:
        return out_of_fold(self.predictor(model, view, alone), self.hold_outs.by_patient)

    def nested(self, models: Sequence[MILClassifier]) -> Nested:
        fits = [self._fits_of(model) for model in models]
        candidates: list[Predict] = [one.probabilities for one in fits]
        return choose_within_folds(candidates, fits[0].targets, self._high_risk, self.hold_outs.folds, self._inner)

    def _fits_of(self, model: MILClassifier, view: View | None = None) -> ModelFits:
        whole = view is None or view == self.views[-1]
        folder = self._out.fits_of((sorted(settings_of(model).items()), None if whole else view))
        if folder not in self._fits:
            self._fits[folder] = ModelFits(model, self.features.bags(model, view), self.features.cohort.labels, folder)
        return self._fits[folder]


def window_and_own(model: MILClassifier, bags: Sequence[Bag]) -> Floats:
    """(2, bags, classes): the probabilities of each window, and of its slice of interest alone."""
    pairs = [(e.probabilities, e.own_probabilities[len(e.own_probabilities) // 2]) for e in model.explain(bags)]
    return np.array(pairs).swapaxes(0, 1)


def settings_of(model: MILClassifier) -> Json:
    return {name: value for name, value in model.get_params().items() if name != "device"}
