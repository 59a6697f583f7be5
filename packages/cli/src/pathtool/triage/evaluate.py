"""`pathtool triage evaluate`."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from mil3d import Augmented, MILClassifier
from mil3d.calibration import Reliability, reliability
from mil3d.folds import patient_folds
from mil3d.metrics import Bootstrap, auc, f2, reader_kappa
from pathfeat import choose_device
from pathio import Biopsy, stamp
from pathtool.batch.results import VERSION
from pathtool.encoding.recipe import PREPROCESSING_VERSION, Compute, Recipe
from pathtool.encoding.volumes import BiopsyFeatures
from pathtool.errors import PathtoolError
from pathtool.evaluations import (
    METRICS_FILE,
    claim_folder,
    digest,
    evidence_warnings,
    refuse_if_trained_on,
    with_interval,
)
from pathtool.files import write_json
from pathtool.pages import plots
from pathtool.pages.render import write_page
from pathtool.tables.write import write_csv
from pathtool.triage import figures
from pathtool.triage.bags import CohortBags, encoder_for, source_path
from pathtool.triage.figures import Figures
from pathtool.triage.fits import window_and_own
from pathtool.triage.labels import Cohort, Labels, Sample, Source, open_cohort
from pathtool.triage.model import TriageModel
from pathtool.triage.pictures import attended_section
from pathtool.triage.study import Design, Floats, Study, settings_of


@dataclass(frozen=True)
class Evaluation:
    """Either method writes `metrics.json`, `predictions.csv` and `report.html` to `out`, and returns the metrics."""

    labels: Labels
    out: Path
    overwrite: bool = False

    def cross_validate(
        self, design: Design | None = None, recipe: Recipe | None = None, compute: Compute | None = None
    ) -> Figures:
        """A stopped run resumes."""
        design, recipe, compute = design or Design(), recipe or Recipe(), compute or Compute()
        with open_cohort(self.labels) as cohort:
            model = clone(design.classifier).set_params(
                high_risk=cohort.high_risk, device=choose_device(compute.device)
            )
            design, encoder = replace(design, classifier=model), encoder_for(cohort, recipe, compute)
            encoding = {"networks": encoder.keys, **asdict(recipe.patching)} if encoder else {}
            data = {
                **_describe(cohort, _fingerprints(cohort)),
                "features": encoding | {"augmentations": recipe.augmentations},
            }
            plan = data | {"classifier": settings_of(model), "folds": design.folds, "compare": design.compare}
            patient_folds(cohort.labels, cohort.patients)  # Too few patients is known before any encoding.
            metrics = claim_folder(self.out, plan, self.overwrite)
            models = design.models()
            features = CohortBags(cohort, models, recipe, encoder, compute)
            identity = digest(VERSION, PREPROCESSING_VERSION, data["cohort"], data["features"])
            study = Study(features, design, self.out / "fits" / identity)
            study.run(compute.progress)

            bootstrap, nested = Bootstrap(cohort.truth, cohort.patients), study.nested([model])
            metrics |= _summary(cohort, bootstrap, nested.risk, study.risk(model, alone=True), nested.calibrated)
            metrics |= with_interval("nested_f2", bootstrap.estimate(f2, nested.called))
            curves = {model.pooling: nested.risk}
            columns: Figures = {"fold": study.folds, "risk": nested.risk, "calibrated_risk": nested.calibrated}
            if design.compare:
                metrics["encoders"] = figures.encoder_table(study, bootstrap)
                metrics["poolings"] = figures.pooling_table(study, bootstrap)
                curves = {
                    row["pooling"]: study.risk(design.model(row["pooling"], row["neighbours"]))
                    for row in metrics["poolings"]
                }
                columns |= {f"risk_{other.pooling}_m{other.neighbours}": study.risk(other) for other in models[1:]}
                columns |= {f"risk_{view.name}": study.risk(design.model("none", 0), view) for view in study.views}
            # Folds' models have unrelated feature axes, so the pictures all come from the first fold's.
            bags, held_out = features.bags(model), study.folds == 0
            first = clone(model).fit([bags[i] for i in np.flatnonzero(~held_out)], np.array(cohort.labels)[~held_out])
            return _write(self.out, metrics, columns, curves, features, first, held_out)

    def test(self, model: TriageModel) -> Figures:
        """A trained model, on patients that it has never seen."""
        with open_cohort(model.understand(self.labels), model.card.reading) as cohort:
            model.check_kind(source_path(cohort.sources[0]), isinstance(cohort.sources[0], Biopsy))
            fingerprints = _fingerprints(cohort)
            for sample in cohort.samples:
                refuse_if_trained_on(sample.row, sample.patient, fingerprints[sample.source], model.card.training)
                if sample.label not in model.card.classes:
                    sample.row.complain(
                        f"the model knows the labels {', '.join(model.card.classes)}, not {sample.label}."
                    )
            cohort.table.check()
            if not set(cohort.high_risk) <= set(model.card.high_risk):
                raise PathtoolError(
                    f"{model.folder}: takes {model.card.high_risk} as high risk. Leave out --high-risk."
                )
            metrics = claim_folder(
                self.out, _describe(cohort, fingerprints) | {"model_sha256": model.sha256}, self.overwrite
            )
            classifier = model.classifier
            features = CohortBags(cohort, [classifier], model.recipe, model.encoder, model.compute)
            risk, own = classifier.risk(window_and_own(classifier, features.bags(classifier)))
            metrics |= _summary(cohort, Bootstrap(cohort.truth, cohort.patients), risk, own, risk)
            everyone = np.ones(len(risk), bool)
            return _write(self.out, metrics, {"risk": risk}, {"model": risk}, features, classifier, everyone)


def _fingerprints(cohort: Cohort) -> dict[Source, str]:
    return {s: stamp(s.volume.sources) if isinstance(s, Biopsy) else s.fingerprint for s in cohort.sources}


def _describe(cohort: Cohort, fingerprints: dict[Source, str]) -> Figures:
    sources = {s: (mark, s.settings() if isinstance(s, Biopsy) else s.step_um) for s, mark in fingerprints.items()}
    samples = [(sources[sample.source], sample.index, sample.patient, sample.label) for sample in cohort.samples]
    return {
        "job": "triage",
        "table": str(cohort.table.path.resolve()),
        "cohort": digest(samples),
        "high_risk": cohort.high_risk,
    }


def _summary(cohort: Cohort, bootstrap: Bootstrap, risk: Floats, own_risk: Floats, calibrated: Floats) -> Figures:
    return {
        "warnings": evidence_warnings(bootstrap.estimate(auc, risk), cohort.truth, cohort.patients),
        "slices": len(risk),
        "high_risk_slices": sum(cohort.truth),
        "patients": len(set(cohort.patients)),
        **figures.pooled(bootstrap, risk),
        "calibration": asdict(reliability(cohort.truth, calibrated)),
        "reader_kappa": reader_kappa([sample.readings for sample in cohort.samples]),
        "worst_grade": figures.worst_grade_table(cohort, risk, own_risk),
    }


def _write(
    out: Path,
    metrics: Figures,
    columns: Figures,
    curves: dict[str, Floats],
    features: CohortBags,
    model: MILClassifier,
    held_out: NDArray[np.bool_],
) -> Figures:
    cohort = features.cohort
    rows = [
        (sample.patient, *_place(sample), sample.label, int(truth), *values)
        for sample, truth, *values in zip(cohort.samples, cohort.truth, *columns.values(), strict=True)
    ]
    write_csv(out / "predictions.csv", ("patient", "volume", "slice", "label", "high_risk", *columns), rows)
    write_page(
        out / "report.html",
        "triage_evaluation.html",
        metrics=metrics,
        roc=plots.roc_plot(cohort.truth, curves),
        calibration=plots.calibration_plot(Reliability(**metrics["calibration"])),
        pca=plots.pca_plot(model.embed(features.bags(model)), cohort.labels, held_out),
        examples=_examples(features, model, np.flatnonzero(held_out), columns["risk"]),
    )
    write_json(out / METRICS_FILE, metrics)
    return metrics


def _place(sample: Sample) -> tuple[str, int]:
    if isinstance(sample.source, Biopsy):
        return sample.row.text("volume"), sample.index
    return sample.source.path.name, sample.source.slices[sample.index]


def _examples(features: CohortBags, model: MILClassifier, among: NDArray[np.intp], risk: Floats) -> list[Any]:
    """The attention on the held-out slices of highest and lowest risk."""
    examples = []
    for number in dict.fromkeys(among[[risk[among].argmax(), risk[among].argmin()]].tolist()):
        sample = features.cohort.samples[number]
        if isinstance(stack := features.stacks[sample.source], BiopsyFeatures):
            (section,) = stack.biopsy.sections([sample.index])
            attention = model.explain([Augmented(stack.features(sample.index))])[0].attention[0]
            attended = attended_section(section.false_colour(), stack, sample.index, attention)
            examples.append(
                {"place": _place(sample), "label": sample.label, "risk": risk[number], "attended": attended}
            )
    return examples
