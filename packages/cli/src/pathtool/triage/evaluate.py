"""`pathtool triage evaluate`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mil3d import Augmented, MILClassifier
from mil3d.calibration import reliability
from mil3d.folds import patient_folds
from mil3d.metrics import auc, best_f2, f2, reader_kappa
from mil3d.nested import Floats, Mask
from pathfeat import choose_device
from pathtool.encoding.recipe import PREPROCESSING_VERSION, Compute, Recipe
from pathtool.encoding.volumes import PixelStack, VolumeEncoder
from pathtool.evaluation.design import Population
from pathtool.evaluation.folder import EvaluationFolder, digest
from pathtool.evaluation.metrics import Plan, Sites, evidence_warnings, with_interval, with_rate
from pathtool.files import StrPath
from pathtool.pages import plots
from pathtool.triage.bags import CohortBags
from pathtool.triage.labels import Cohort, Labels, Sample, open_cohort
from pathtool.triage.metrics import TriageMetrics, encoder_table, pooling_table, worst_grade_table
from pathtool.triage.model import TriageModel
from pathtool.triage.pictures import AttendedSection, attended_section
from pathtool.triage.study import Design, Study, settings_of, window_and_own


@dataclass(frozen=True)
class Evaluation:
    """Either method writes `metrics.json`, `predictions.csv` and `report.html` to `out`, and returns the metrics."""

    labels: Labels | StrPath
    out: StrPath
    overwrite: bool = False

    def cross_validate(
        self, design: Design | None = None, recipe: Recipe | None = None, compute: Compute | None = None
    ) -> TriageMetrics:
        """A stopped run resumes."""
        design, recipe, compute = design or Design(), recipe or Recipe(), compute or Compute()
        with open_cohort(self.labels, VolumeEncoder(recipe, compute)) as cohort:
            model = clone(design.classifier).set_params(
                high_risk=cohort.high_risk, device=choose_device(compute.device)
            )
            design, population = replace(design, classifier=model), Population(cohort.samples, cohort.truth)
            patient_folds(cohort.labels, cohort.patients)  # Too few patients is known before any encoding.
            encoding: dict[str, object] = {"augmentations": recipe.augmentations}
            if cohort.encoder:
                encoding |= {"networks": cohort.encoder.keys, "preprocessing_version": PREPROCESSING_VERSION}
                encoding |= asdict(recipe.patching)
            settings = {"classifier": settings_of(model), "folds": design.folds, "compare": design.compare}
            out = self._claim(cohort, features=encoding, settings=settings)
            features = CohortBags(cohort, design.models(), compute)
            study, bootstrap = Study(features, design, population, out), population.bootstrap
            study.run(compute.progress)

            nested, hold_outs = study.nested([model]), study.hold_outs
            risks = _Risks(nested.risk, study.risk(model, alone=True), nested.calibrated, nested.called)
            metrics = _metrics(out.plan, cohort, population, risks, hold_outs.sites(study.predictor(model))).but(
                learning_curve=hold_outs.learning_curve(study.predictor(model)),
                **with_interval("nested_f2", bootstrap.estimate(f2, nested.called)),
            )
            curves = {model.pooling: nested.risk}
            columns = {"fold": hold_outs.folds, "risk": nested.risk, "calibrated_risk": nested.calibrated}
            if design.compare:
                metrics = metrics.but(
                    encoders=encoder_table(study, bootstrap), poolings=pooling_table(study, bootstrap)
                )
                curves = {
                    row.pooling: study.risk(design.model(row.pooling, row.neighbours)) for row in metrics.poolings
                }
                columns |= {f"risk_{m.pooling}_m{m.neighbours}": study.risk(m) for m in design.models()[1:]}
                columns |= {f"risk_{view.name}": study.risk(design.model("none", 0), view) for view in study.views}
            # Folds' models have unrelated feature axes, so the pictures all come from the first fold's.
            bags, held_out = features.bags(model), hold_outs.folds == 0
            first = clone(model).fit([bags[i] for i in np.flatnonzero(~held_out)], np.array(cohort.labels)[~held_out])
            return _finish(out, metrics, columns, curves, features, first, held_out)

    def test(self, model: TriageModel) -> TriageMetrics:
        """A trained model, on patients that it has never seen."""
        with model.open_unseen(self.labels) as cohort:
            out, classifier = self._claim(cohort, model_sha256=model.sha256), model.classifier
            features = CohortBags(cohort, [classifier], model.compute)
            risk, own = classifier.risk(window_and_own(classifier, features.bags(classifier)))
            population = Population(cohort.samples, cohort.truth)
            metrics = _metrics(
                out.plan, cohort, population, _Risks(risk, own, risk, risk >= 0.5), population.by_site(risk)
            )
            metrics = metrics.but(model=model.folder.resolve().name)
            everyone = np.ones(len(risk), bool)
            return _finish(out, metrics, {"risk": risk}, {"model": risk}, features, classifier, everyone)

    def _claim(self, cohort: Cohort, **more: Any) -> EvaluationFolder:
        samples = [(s.identity.content, s.source.settings, s.index, s.patient, s.label) for s in cohort.samples]
        table = str(cohort.table.path.resolve())
        plan = Plan(job="triage", table=table, cohort=digest(samples, cohort.high_risk), **more)
        return EvaluationFolder(self.out, plan, self.overwrite)


class _Risks(NamedTuple):
    risk: Floats
    own: Floats
    calibrated: Floats
    called: Mask
    """By a threshold set inside the folds or, for a trained model, by 0.5."""


def _metrics(plan: Plan, cohort: Cohort, population: Population, risks: _Risks, sites: Sites | None) -> TriageMetrics:
    (risk, own, stated, called), truth, patients = risks, population.truth, population.patients
    found, counts = population.bootstrap.estimate(auc, risk), Counter(cohort.labels)
    return TriageMetrics(
        **dict(plan),
        warnings=evidence_warnings(found, cohort.truth, cohort.patients, sites),
        high_risk=cohort.high_risk,
        slices=len(risk),
        high_risk_slices=sum(cohort.truth),
        patients=len(set(cohort.patients)),
        **with_interval("auc", found),
        **with_interval("best_f2", population.bootstrap.estimate(best_f2, risk)),
        # A risk takes all labels as equally common, so it is checked against a cohort in which they are.
        calibration=reliability(cohort.truth, stated, weights=[1 / counts[label] for label in cohort.labels]),
        reader_kappa=reader_kappa([sample.readings for sample in cohort.samples]),
        **with_rate("sensitivity", called[truth], patients[truth]),
        **with_rate("false_positive_rate", called[~truth], patients[~truth]),
        worst_grade=worst_grade_table(cohort, risk, own),
        sites=sites,
    )


def _finish(
    out: EvaluationFolder,
    metrics: TriageMetrics,
    columns: Mapping[str, np.ndarray],
    curves: Mapping[str, Floats],
    features: CohortBags,
    model: MILClassifier,
    held_out: Mask,
) -> TriageMetrics:
    cohort, among, risk = features.cohort, np.flatnonzero(held_out), columns["risk"]
    rows: list[dict[str, object]] = [
        {"patient": s.patient, "volume": s.volume, "slice": s.slice, "label": s.label, "high_risk": int(high)}
        | {name: values[number] for name, values in columns.items()}
        for number, (s, high) in enumerate(zip(cohort.samples, cohort.truth, strict=True))
    ]
    extremes = dict.fromkeys(among[[risk[among].argmax(), risk[among].argmin()]].tolist())
    out.finish(
        metrics,
        rows,
        roc=plots.roc_plot(cohort.truth, curves),
        calibration=plots.calibration_plot(metrics.calibration),
        pca=plots.pca_plot(model.embed(features.bags(model)), cohort.labels, held_out),
        examples=[
            (cohort.samples[i], risk[i], shown) for i in extremes if (shown := _attended(cohort.samples[i], model))
        ],
    )
    return metrics


def _attended(sample: Sample, model: MILClassifier) -> AttendedSection | None:
    if not isinstance(stack := sample.source, PixelStack):
        return None
    (section,) = stack.biopsy.sections([sample.index])
    attention = model.explain([Augmented(stack.features(sample.index))])[0].attention[0]
    return attended_section(section.false_colour(), stack, sample.index, attention)
