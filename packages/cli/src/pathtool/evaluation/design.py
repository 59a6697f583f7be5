"""What an evaluation holds out: patients, whole sites, and part of the training set for a learning curve."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mil3d.folds import patient_folds, patients_by_class
from mil3d.metrics import Bootstrap, auc
from mil3d.nested import Floats, Predict, Split, out_of_fold, site_splits, splits, with_fewer_patients
from pathtool.evaluation.metrics import Auc, LearningStep, SiteRow, Sites, with_interval
from pathtool.specimens import Labelled

_SHARES = (0.25, 0.5)


class Population:
    """A cohort's samples, as its figures need them."""

    def __init__(self, samples: Sequence[Labelled], truth: Sequence[bool]) -> None:
        self.truth, self.patients = np.array(truth), np.array([sample.patient for sample in samples])
        spelled = {sample.row.text("site").casefold(): sample.row.text("site") for sample in reversed(samples)}
        self.sites = np.array([spelled[sample.row.text("site").casefold()] or "(none)" for sample in samples])

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.truth, self.patients)

    def by_site(self, scores: Floats) -> Sites | None:
        """`scores` is NaN where a site could not be held out."""
        if len(set(self.sites)) < 2:
            return None

        def roc(among: np.ndarray, values: Floats = scores) -> Auc | None:
            among = among & ~np.isnan(values)
            return Auc.of(self.truth[among].tolist(), self.patients[among].tolist(), values[among])

        rows = [
            SiteRow(
                site=site,
                patients=len(set(self.patients[own])),
                samples=own.sum(),
                positives=self.truth[own].sum(),
                roc=roc(own),
            )
            for site in np.unique(self.sites).tolist()
            for own in [self.sites == site]
        ]
        everyone = np.ones(len(scores), bool)
        return Sites(held_out=roc(everyone), site_alone=roc(everyone, self._share_at_site()), rows=rows)

    def _share_at_site(self) -> Floats:
        """For each sample, among its site's other patients."""
        shares = np.empty(len(self.truth))
        for row, (site, patient) in enumerate(zip(self.sites, self.patients, strict=True)):
            others = self.truth[(self.sites == site) & (self.patients != patient)]
            shares[row] = (others.sum() + self.truth.mean()) / (len(others) + 1)
        return shares


class HoldOuts:
    def __init__(
        self, population: Population, labels: Sequence[object], folds: int | None, seed: int, fewest: int
    ) -> None:
        """A model needs `fewest` patients of each class to learn from."""
        self._population, truth, patients = population, population.truth, population.patients

        def can_teach(part: Split) -> bool:
            return min(patients_by_class(truth[part.training], patients[part.training])) >= fewest

        self.folds = patient_folds(np.array(labels), patients, folds, seed)
        self.by_patient = splits(self.folds)
        several = len(set(population.sites)) > 1
        self._by_site = list(filter(can_teach, site_splits(population.sites, patients))) if several else []
        # Leaving one patient out at every size would triple a long evaluation.
        coarse = self.by_patient if len(self.by_patient) <= 10 else splits(patient_folds(truth, patients, 5, seed))
        steps = [[with_fewer_patients(part, share, truth, patients, seed) for part in coarse] for share in _SHARES]
        self._smaller = [step for step in steps if all(map(can_teach, step))]

    @property
    def further(self) -> list[Split]:
        """What `sites` and `learning_curve` need, beyond the patient folds."""
        return [*self._by_site, *(part for step in self._smaller for part in step)]

    def sites(self, predict: Predict) -> Sites | None:
        scores = np.full(len(self.folds), np.nan)
        for part in self._by_site:
            scores[part.test] = predict(part.training)[part.test]
        return self._population.by_site(scores)

    def learning_curve(self, predict: Predict) -> list[LearningStep]:
        bootstrap, patients = self._population.bootstrap, self._population.patients
        full = out_of_fold(predict, self.by_patient)
        return [
            LearningStep(
                patients=round(np.mean([len(set(patients[part.training])) for part in step])),
                **with_interval("auc", bootstrap.estimate(auc, scores := out_of_fold(predict, step))),
                **with_interval("gain", bootstrap.difference(auc, full, scores)),
            )
            for step in ([*self._smaller, self.by_patient] if self._smaller else [])
        ]
