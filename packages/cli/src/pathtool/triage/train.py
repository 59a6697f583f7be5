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
from mil3d.nested import out_of_fold, splits
from pathfeat import choose_device
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.encoding.volumes import VolumeEncoder
from pathtool.files import StrPath, check_replaceable, whole_folder
from pathtool.model_folder import CARD_FILE
from pathtool.trained import EncoderRecord
from pathtool.triage.bags import CohortBags
from pathtool.triage.labels import Labels, open_cohort
from pathtool.triage.model import CLASSIFIER_FILE, TrainingSummary, TriageCard, TriageModel
from pathtool.triage.study import ModelFits
from pathtool.triage.training_options import TrainingOptions

log = logging.getLogger(__name__)


def train(
    labels: Labels | StrPath,
    out: StrPath,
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
    with open_cohort(labels, VolumeEncoder(recipe, compute)) as cohort:
        if cohort.unlabelled_rows:
            log.warning("%s: %d rows have no label, and are left out.", cohort.table.path, cohort.unlabelled_rows)
        model.set_params(high_risk=cohort.high_risk, device=choose_device(compute.device))
        features = CohortBags(cohort, [model], compute)
        held_out, temperature = _cross_validate(model, features, compute)
        with compute.progress("Training", 1) as advance:
            model.set_params(temperature=temperature).fit(features.bags(model), cohort.labels)
            advance(1)
        with whole_folder(out) as folder:
            model.save(folder / CLASSIFIER_FILE)
            TriageCard(
                classes=model.classes_.tolist(),
                high_risk=cohort.high_risk,
                encoder=EncoderRecord.keep(cohort.encoder, folder) if cohort.encoder else None,
                preprocessing=recipe.patching if cohort.encoder else None,
                feature_step_um=cohort.sources[0].settings.step_um,
                reading=TrainingOptions.of(cohort.biopsies),
                classifier={k: v for k, v in model.get_params().items() if isinstance(v, str | int | float | None)},
                training=summary(features, held_out),
            ).write_in(folder)
    return TriageModel(out, compute, encoder=recipe.encoder)


def summary(features: CohortBags, held_out: Estimate | None) -> TrainingSummary:
    cohort = features.cohort
    return TrainingSummary.of(
        cohort.samples,
        held_out,
        slices=len(cohort.samples),
        slices_by_label=dict(sorted(Counter(cohort.labels).items())),
        augmentations=features.variants - 1,
    )


def _cross_validate(model: MILClassifier, features: CohortBags, compute: Compute) -> tuple[Estimate | None, float]:
    """The AUC on patients left out, and the temperature that takes the overconfidence out of their risks."""
    cohort = features.cohort
    try:
        folds = splits(patient_folds(cohort.labels, cohort.patients))
    except Mil3dError as error:
        log.warning("The model cannot be tested or calibrated. %s", error)
        return None, 1.0
    fits = ModelFits(clone(model).set_params(members=1, temperature=1.0), features.bags(model), cohort.labels)
    with compute.progress("Testing on patients left out", len(folds)) as advance:
        fits.fit(folds, advance)
    probabilities = out_of_fold(fits.probabilities, folds)
    risk = probabilities @ np.isin(fits.classes, cohort.high_risk)
    return Bootstrap(cohort.truth, cohort.patients).estimate(auc, risk), fit_temperature(fits.targets, probabilities)
