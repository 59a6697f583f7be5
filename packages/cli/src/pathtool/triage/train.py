"""`pathtool triage train`."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.base import clone

from mil3d import Mil3dError, MILClassifier
from mil3d.calibration import fit_temperature
from mil3d.folds import patient_folds
from mil3d.metrics import Bootstrap, Estimate, auc
from pathfeat import choose_device
from pathio import Biopsy
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.files import check_replaceable, whole_folder
from pathtool.model_folder import CARD_FILE, EncoderRecord, patient_code
from pathtool.triage.bags import CohortBags, encoder_for
from pathtool.triage.carp3d import FeatureFiles
from pathtool.triage.fits import Fits, training_sets
from pathtool.triage.habits import Habits
from pathtool.triage.labels import Cohort, Labels, open_cohort
from pathtool.triage.model import CLASSIFIER_FILE, TrainingSummary, TriageCard, TriageModel

log = logging.getLogger(__name__)


def train(
    labels: Labels,
    out: Path,
    classifier: MILClassifier | None = None,
    recipe: Recipe | None = None,
    compute: Compute | None = None,
    *,
    overwrite: bool = False,
) -> TriageModel:
    """Encode the labelled slices, test by patient folds, train on all of them, and write the model to `out`."""
    recipe, compute, out = recipe or Recipe(), compute or Compute(), Path(out)
    check_replaceable(out, CARD_FILE, overwrite)
    model = clone(classifier or MILClassifier(members=3, random_state=0))
    with open_cohort(labels) as cohort:
        if cohort.unlabelled_rows:
            log.warning("%s: %d rows have no label, and are left out.", cohort.table.path, cohort.unlabelled_rows)
        model.set_params(high_risk=cohort.high_risk, device=choose_device(compute.device))
        features = CohortBags(cohort, [model], recipe, encoder_for(cohort, recipe, compute), compute)
        held_out, temperature = _cross_validate(model, features, compute)
        with compute.progress("Training", 1) as advance:
            model.set_params(temperature=temperature).fit(features.bags(model), cohort.labels)
            advance(1)
        with whole_folder(out) as folder:
            model.save(folder / CLASSIFIER_FILE)
            _card(model, features, held_out, folder).write(folder)
    return TriageModel(out, compute)


def _cross_validate(model: MILClassifier, features: CohortBags, compute: Compute) -> tuple[Estimate | None, float]:
    """The AUC on patients left out, and the temperature that takes the overconfidence out of their risks."""
    cohort = features.cohort
    try:
        folds = patient_folds(cohort.labels, cohort.patients)
    except Mil3dError as error:
        log.warning("The model cannot be tested or calibrated. %s", error)
        return None, 1.0
    fits = Fits(clone(model).set_params(members=1, temperature=1.0), features.bags(model), cohort.labels)
    everyone = np.ones(len(folds), bool)
    with compute.progress("Testing on patients left out", len(set(folds))) as advance:
        fits.fit(training_sets(folds, everyone), advance)
    probabilities = fits.out_of_fold(folds, everyone)
    estimate = Bootstrap(cohort.truth, cohort.patients).estimate(auc, fits.risk(probabilities, cohort.high_risk))
    return estimate, fit_temperature(np.searchsorted(fits.classes, cohort.labels), probabilities)


def _card(model: MILClassifier, features: CohortBags, held_out: Estimate | None, folder: Path) -> TriageCard:
    cohort: Cohort = features.cohort
    first = cohort.sources[0]
    return TriageCard(
        classes=model.classes_.tolist(),
        high_risk=cohort.high_risk,
        encoder=EncoderRecord.keep(features.encoder, folder) if features.encoder else None,
        preprocessing=features.recipe.patching if features.encoder else None,
        feature_step_um=first.step_um if isinstance(first, FeatureFiles) else None,
        reading=Habits.learn(source for source in cohort.sources if isinstance(source, Biopsy)),
        classifier={k: v for k, v in model.get_params().items() if isinstance(v, str | int | float | None)},
        training=TrainingSummary(
            slices=len(cohort.samples),
            patients=len(set(cohort.patients)),
            slices_by_label=dict(sorted(Counter(cohort.labels).items())),
            augmentations=features.variants - 1,
            held_out_auc=held_out.value if held_out else None,
            held_out_auc_ci=(held_out.low, held_out.high) if held_out else None,
            patient_codes=sorted(set(map(patient_code, cohort.patients))),
            input_fingerprints=sorted(stack.fingerprint for stack in features.stacks.values()),
        ),
    )
