"""`pathtool triage adapt`."""

from copy import copy
from pathlib import Path

import numpy as np
from sklearn.base import clone

from mil3d.calibration import fit_temperature, soften
from mil3d.folds import patient_folds
from mil3d.metrics import auc
from mil3d.nested import Floats, Mask, out_of_fold, splits
from pathtool.errors import PathtoolError
from pathtool.evaluation.adaptation import Adaptation
from pathtool.evaluation.design import Population
from pathtool.files import StrPath
from pathtool.triage.bags import CohortBags
from pathtool.triage.findings import MOST_UNFAMILIAR
from pathtool.triage.labels import Labels
from pathtool.triage.model import CLASSIFIER_FILE, TriageModel
from pathtool.triage.study import ModelFits
from pathtool.triage.train import summary
from pathtool.triage.training_options import TrainingOptions


def adapt(
    labels: Labels | StrPath, model: TriageModel | StrPath, out: StrPath, *, seed: int = 0, overwrite: bool = False
) -> TriageModel:
    """A model for the site of these labelled slices, from another site's."""
    old = model if isinstance(model, TriageModel) else TriageModel(model)
    old.check_successor(Path(out), overwrite)
    classifier = copy(old.classifier).set_params(random_state=seed)
    with old.open_unseen(labels) as cohort:
        if absent := sorted(set(old.card.classes) - set(cohort.labels)):
            raise PathtoolError(
                f"{cohort.table.path}: has no slice labelled {absent[0]}, as the model needs. Add some."
            )
        folds, y = splits(patient_folds(cohort.labels, cohort.patients, seed=seed)), np.array(cohort.labels)
        features = CohortBags(cohort, [classifier], old.compute)
        bags = features.bags(classifier)
        with old.compute.progress("Adapting", 2 * len(folds) + 1) as advance:

            def adapted_without(training: Mask) -> Floats:
                fitted = classifier.adapted([bags[i] for i in np.flatnonzero(training)], y[training])
                advance(1)
                found = np.zeros((len(bags), len(fitted.classes_)))
                found[~training] = fitted.predict_proba([bags[i] for i in np.flatnonzero(~training)])
                return found

            local = ModelFits(clone(classifier).set_params(temperature=1.0), bags, cohort.labels)
            local.fit(folds, advance)
            held_out = {
                "local": out_of_fold(local.probabilities, folds),
                "adapted": out_of_fold(adapted_without, folds),
            }
            temperatures = {name: fit_temperature(local.targets, found) for name, found in held_out.items()}
            new_classifier = classifier.adapted(bags, y).set_params(temperature=temperatures["adapted"])
            advance(1)
        scores = {"old": classifier.predict_risk(bags)}
        scores |= {name: classifier.risk(soften(found, temperatures[name])) for name, found in held_out.items()}
        population = Population(cohort.samples, cohort.truth)
        centres = classifier.depth_profile((bag[len(bag) // 2] for bag in bags), np.arange(len(bags)))
        refused = float(np.mean(centres.unfamiliar > MOST_UNFAMILIAR * centres.patches))
        adaptation = Adaptation.of(old.sha256, refused, population, scores, dict.fromkeys(scores, 0.5))
        card = old.card.but(
            reading=TrainingOptions.of(cohort.biopsies),
            classifier=old.card.classifier | {"temperature": temperatures["adapted"], "random_state": seed},
            training=summary(features, population.bootstrap.estimate(auc, scores["adapted"])).after(old.card.training),
            adaptation=adaptation,
        )
    new = old.succeed(Path(out), card, lambda folder: new_classifier.save(folder / CLASSIFIER_FILE))
    adaptation.write_report(new.folder, population, scores, card=card)
    return new
