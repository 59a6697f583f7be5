"""`pathtool ihc evaluate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ihcreq import FEWEST_PATIENTS, HeldOut, Prices, Runtime, Settings, hold_out
from mil3d.nested import Floats, Mask
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.evaluation.design import HoldOuts, Population
from pathtool.evaluation.fits import Fits
from pathtool.evaluation.folder import EvaluationFolder, digest
from pathtool.evaluation.metrics import Plan
from pathtool.files import StrPath
from pathtool.ihc.cohort import SlideCohort, choose_source, encode_cohort, runtime
from pathtool.ihc.manifest import Entry, Manifest, check_classes, read_manifest
from pathtool.ihc.metrics import IhcMetrics, Prediction, Scoreboard
from pathtool.ihc.model import IhcModel
from pathtool.pages import plots


@dataclass(frozen=True)
class Evaluation:
    """Either method writes `metrics.json`, `predictions.csv` and `report.html` to `out`, and returns the metrics."""

    manifest: Manifest | StrPath
    out: StrPath
    prices: Prices = field(default_factory=Prices)
    overwrite: bool = False

    def cross_validate(
        self,
        settings: Settings | None = None,
        recipe: SlideRecipe | None = None,
        compute: Compute | None = None,
        folds: int | None = 5,
    ) -> IhcMetrics:
        """A stopped run resumes. With `folds` of None, each patient is one."""
        settings, recipe, compute = settings or Settings(), recipe or SlideRecipe(), compute or Compute()
        _, entries = read_manifest(self.manifest)
        check_classes(entries, FEWEST_PATIENTS + 2)
        source = choose_source(entries, recipe, compute, settings.kind.needs_pixels)
        chosen = asdict(settings) | {"members_kind": settings.kind.name, "folds": folds}
        out = self._claim(entries, features=source.description, settings=chosen)
        with encode_cohort(entries, source, compute.progress, settings.kind.needs_pixels) as cohort:
            check_classes(usable := list(cohort.slides), FEWEST_PATIENTS + 2)
            truth = [entry.requested for entry in usable]
            hold_outs = HoldOuts(Population(usable, truth), truth, folds, settings.seed, FEWEST_PATIENTS)
            parts = [*hold_outs.by_patient, *hold_outs.further]
            with runtime(compute, "Cross-validating", len(parts) * settings.members_trained) as place:
                kept = out.fits_of((settings, [entry.row.number for entry in usable]))
                fits = Fits(dict[int, Prediction], lambda sets: _predict(cohort, sets, settings, place), kept)
                place.advance((len(parts) - len(fits.missing(parts))) * settings.members_trained)
                fits.fit(parts)

        def scores(training: Mask) -> Floats:
            return np.array([np.nan if known else fits[training][row].score for row, known in enumerate(training)])

        own = [hold_outs.by_patient[fold].training for fold in hold_outs.folds]
        board = Scoreboard(cohort, {e: fits[own[row]][row] for row, e in enumerate(usable)}, settings.sensitivity)
        metrics = board.metrics(out.plan, self.prices, hold_outs.sites(scores))
        metrics = metrics.but(learning_curve=hold_outs.learning_curve(scores))
        return _finish(out, metrics, board, dict(zip(usable, hold_outs.folds.tolist(), strict=True)))

    def test(self, model: IhcModel) -> IhcMetrics:
        """A trained model, at its own thresholds, on patients that it has never seen."""
        check_classes(entries := model.read_unseen(self.manifest), 1)
        out, requester = self._claim(entries, model_sha256=model.sha256), model.requester
        thresholds = {point.aim: point.threshold for point in model.card.operating_points}
        with encode_cohort(
            entries, model.source, model.compute.progress, requester.ensemble.kind.needs_pixels
        ) as cohort:
            found = {
                entry: Prediction.of(HeldOut.of(slide, requester, thresholds), cohort.accounts[entry])
                for entry, slide in cohort.slides.items()
            }
        board = Scoreboard(cohort, found, model.card.sensitivity)
        metrics = board.metrics(out.plan, self.prices, board.population.by_site(np.array(board.scores["model"])))
        return _finish(out, metrics.but(model=model.folder.resolve().name), board, dict.fromkeys(found, 0))

    def _claim(self, entries: Sequence[Entry], **more: Any) -> EvaluationFolder:
        slides = [(e.identity.content, e.mpp, e.patient, e.readings, [f.geometry.wkb for f in e.foci]) for e in entries]
        plan = Plan(job="ihc", table=str(entries[0].row.table.resolve()), cohort=digest(slides), **more)
        return EvaluationFolder(self.out, plan, self.overwrite)


def _predict(
    cohort: SlideCohort, training_sets: Sequence[Mask], settings: Settings, place: Runtime
) -> Iterator[dict[int, Prediction]]:
    entries, slides = list(cohort.slides), list(cohort.slides.values())
    for training in training_sets:
        known, unseen = np.flatnonzero(training).tolist(), np.flatnonzero(~training).tolist()
        found = hold_out([slides[row] for row in known], [slides[row] for row in unseen], settings, place)
        yield {row: Prediction.of(one, cohort.accounts[entries[row]]) for row, one in zip(unseen, found, strict=True)}


def _finish(out: EvaluationFolder, metrics: IhcMetrics, board: Scoreboard, folds: Mapping[Entry, int]) -> IhcMetrics:
    rows: list[dict[str, object]] = []
    for entry in board.entries:
        decision, found = board.decision(entry, board.stated), board.held_out.get(entry)
        rows.append(
            {"patient": entry.patient, "slide": entry.row.text("slide"), "ihc_requested": int(entry.requested)}
            | {"decision": decision.decision, "reason": decision.reason}
            | ({"fold": folds[entry], "score": found.score, **found.baselines} if found else {})
        )
    truth, means = board.population.truth, [board.cohort.slides[e].tiles.features.mean(0) for e in board.held_out]
    out.finish(
        metrics,
        rows,
        roc=plots.roc_plot(truth, {name.replace("_", " "): values for name, values in board.scores.items()}),
        calibration=plots.calibration_plot(metrics.calibration),
        pca=plots.pca_plot(means, np.where(truth, "requested", "not requested")),
    )
    return metrics
