"""`pathtool ihc evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from ihcreq import (
    FEWEST_PATIENTS,
    FeatureSpace,
    Heads,
    HeldOut,
    Prices,
    Settings,
    baselines,
    check_patients,
    cross_validate,
    slide_vector,
)
from mil3d.calibration import Reliability
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.slides import SlideEncoder
from pathtool.evaluations import METRICS_FILE, claim_folder, digest, refuse_if_trained_on
from pathtool.files import write_json
from pathtool.ihc.cohort import choose_features, encode_cohort
from pathtool.ihc.figures import Figures, Scoreboard
from pathtool.ihc.manifest import Entry, Manifest, read_manifest
from pathtool.ihc.model import IhcModel
from pathtool.ihc.train import workshop
from pathtool.pages import plots
from pathtool.pages.render import write_page
from pathtool.tables.write import write_csv


@dataclass(frozen=True)
class Evaluation:
    """Either method writes `metrics.json`, `predictions.csv` and `report.html` to `out`, and returns the metrics."""

    manifest: Manifest
    out: Path
    prices: Prices = field(default_factory=Prices)
    overwrite: bool = False

    def cross_validate(
        self,
        settings: Settings | None = None,
        recipe: SlideRecipe | None = None,
        compute: Compute | None = None,
        folds: int = 5,
    ) -> Figures:
        settings, recipe, compute = settings or Settings(), recipe or SlideRecipe(), compute or Compute()
        _, entries = read_manifest(self.manifest)
        check_patients([e.requested for e in entries], [e.patient for e in entries], FEWEST_PATIENTS + 2)
        encoder = choose_features(entries, recipe, compute)
        features = (
            encoder.description | {"networks": list(encoder.encoder.keys)}
            if isinstance(encoder, SlideEncoder)
            else asdict(encoder)
        )
        chosen = asdict(settings) | {"members_kind": settings.kind.name, "folds": folds}
        origin = self._claim(entries, {"features": features, "settings": chosen})
        with encode_cohort(entries, encoder, pixels=settings.kind.name != Heads.name) as cohort:
            rounds = min(folds, len({entry.patient for entry in cohort.slides}))
            with workshop(compute, "Cross-validating", rounds * settings.members_trained) as place:
                held_out = cross_validate(list(cohort.slides.values()), settings, folds, place)
        return self._write(
            origin, Scoreboard(cohort, dict(zip(cohort.slides, held_out, strict=True)), settings.sensitivity)
        )

    def test(self, model: IhcModel) -> Figures:
        """A trained model, at its own thresholds, on patients that it has never seen."""
        table, entries = read_manifest(self.manifest)
        for entry in entries:
            refuse_if_trained_on(entry.row, entry.patient, entry.fingerprint, model.card.training)
            if problem := model.mismatch(entry.signature.kind if entry.signature else None):
                entry.row.complain(problem)
        table.check()
        check_patients([entry.requested for entry in entries], [entry.patient for entry in entries], 1)
        origin = self._claim(entries, {"model_sha256": model.sha256})
        thresholds = {point.aim: point.threshold for point in model.card.operating_points}
        encoder = model.card.features or model.encoder
        with encode_cohort(entries, encoder, pixels=model.card.members != Heads.name) as cohort:
            held_out = {entry: HeldOut.of(slide, model.requester, thresholds) for entry, slide in cohort.slides.items()}
        return self._write(origin, Scoreboard(cohort, held_out, model.card.sensitivity))

    def _claim(self, entries: Sequence[Entry], plan: Figures) -> Figures:
        cohort = digest(
            [(e.fingerprint, e.mpp, e.block, e.readings, [f.geometry.wkb for f in e.foci]) for e in entries]
        )
        source = {"job": "ihc", "table": str(self.manifest.path.resolve()), "cohort": cohort}
        return claim_folder(self.out, source | plan, self.overwrite)

    def _write(self, origin: Figures, board: Scoreboard) -> Figures:
        metrics, rows = origin | board.metrics(self.prices), []
        for entry in board.entries:
            decision, found = board.decision(entry, board.stated), board.held_out.get(entry)
            row = [entry.patient, entry.row.text("slide"), int(entry.requested), decision.decision, decision.reason]
            scores = (
                [found.fold, found.assessment.score, *baselines(found.assessment.outputs).values()] if found else []
            )
            rows.append([*row, *(scores or [np.nan] * (1 + len(board.scores)))])
        header = ["patient", "slide", "ihc_requested", "decision", "reason", "fold", "score", *list(board.scores)[1:]]
        write_csv(self.out / "predictions.csv", header, rows)
        write_page(
            self.out / "report.html",
            "ihc_evaluation.html",
            metrics=metrics,
            stated=board.stated,
            roc=plots.roc_plot(board.truth, {name.replace("_", " "): values for name, values in board.scores.items()}),
            calibration=plots.calibration_plot(Reliability(**metrics["calibration"])),
            pca=plots.pca_plot(_comparable_vectors(board), np.where(board.truth, "requested", "not requested")),
        )
        write_json(self.out / METRICS_FILE, metrics)
        return metrics


def _comparable_vectors(board: Scoreboard) -> np.ndarray:
    """Held-out slide vectors on one set of axes, which each fold's own are not. Standardised; missing is the mean."""
    slides = board.cohort.slides
    space = FeatureSpace.fit([slide.tiles for slide in slides.values()], 0)
    vectors = np.ma.masked_invalid(
        [slide_vector(space, slides[entry].tiles, found.assessment.outputs) for entry, found in board.held_out.items()]
    )
    return np.asarray(((vectors - vectors.mean(0)) / vectors.std(0)).filled(0))
