"""What every `metrics.json` holds. A figure's 95% interval stands beside it, under its name and `_ci`."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from numpy.typing import ArrayLike
from pydantic import Field

from mil3d.calibration import Reliability
from mil3d.folds import patients_by_class
from mil3d.metrics import Bootstrap, Estimate, auc
from mil3d.thresholds import Rate
from pathtool.records import Interval, Json, Record, Stored


def with_interval(name: str, estimate: Estimate) -> Json:
    """A record's two fields."""
    return {name: estimate.value, f"{name}_ci": (estimate.low, estimate.high)}


def with_rate(name: str, called: ArrayLike, patients: ArrayLike) -> Json:
    rate = Rate.of(called, patients)
    return {name: rate.value, f"{name}_ci": rate.interval}


class Auc(Record):
    positives: int
    negatives: int
    auc: float
    auc_ci: Interval

    @staticmethod
    def of(truth: Sequence[bool], patients: Sequence[str], scores: ArrayLike) -> "Auc | None":
        """None if all are of one class."""
        if len(set(truth)) < 2:
            return None
        found = with_interval("auc", Bootstrap(truth, patients).estimate(auc, scores))
        return Auc(positives=sum(truth), negatives=len(truth) - sum(truth), **found)


class SiteRow(Record):
    site: str
    patients: int
    samples: int
    positives: int
    roc: Auc | None
    """From a model that saw nothing of this site."""


class Sites(Record):
    held_out: Auc | None
    """Over all sites, each scored by a model that saw nothing of it."""
    site_alone: Auc | None
    """Of a guess from the site's share of positives."""
    rows: list[SiteRow]


class LearningStep(Record):
    patients: int
    """In a fold's training set, on average."""
    auc: float
    auc_ci: Interval
    gain: float
    gain_ci: Interval
    """What training on all of them adds to this."""


class Plan(Stored):
    """`evaluation.json`: all that decides an evaluation."""

    job: str
    table: str
    cohort: str
    """A digest of the inputs' content, their labels and their patients."""
    model_sha256: str | None = None
    """Of a trained model that is tested. None for a cross-validation."""
    features: Json = {}  # noqa: RUF012
    settings: Json = {}  # noqa: RUF012


class Metrics(Plan):
    model: str | None = None
    """The name of its folder."""
    made_on: date = Field(default_factory=date.today)
    warnings: list[str]
    patients: int
    auc: float
    auc_ci: Interval
    calibration: Reliability
    reader_kappa: float | None
    sites: Sites | None = None
    learning_curve: list[LearningStep] = []  # noqa: RUF012

    @property
    def table_name(self) -> str:
        return Path(self.table).name


def evidence_warnings(
    found: Estimate, truth: Sequence[bool], patients: Sequence[str], sites: Sites | None
) -> list[str]:
    """What a reader must know before quoting the AUC."""
    fewest = min(patients_by_class(truth, patients))
    warnings = []
    if found.low <= 0.5:
        warnings.append("The AUC's interval reaches chance (0.5): this cohort does not show that the model works.")
    if found.low == 1:
        warnings.append("No pair is ranked wrongly, so the AUC's interval has no width. It is not that sure.")
    if fewest < 10:
        warnings.append(f"One class has only {fewest} patients, so even these intervals are too narrow to trust.")
    if sites and sites.site_alone and sites.site_alone.auc_ci[0] > 0.5:
        warnings.append(
            f"The site alone predicts the label (AUC {sites.site_alone.auc:.2f}), so a model can score well by "
            "recognising a stain or a scanner. Go by the figures for sites that were held out."
        )
    return warnings
