"""An evaluation's folder: whose it is, where its fits are kept, and what it ends with."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pathtool.errors import UsageError
from pathtool.evaluation.metrics import Metrics, Plan
from pathtool.files import StrPath, check_replaceable
from pathtool.pages.render import write_page
from pathtool.records import read_stored
from pathtool.tables.write import write_rows
from pathtool.version import VERSION

METRICS_FILE = "metrics.json"
_PLAN_FILE = "evaluation.json"


class EvaluationFolder:
    def __init__(self, out: StrPath, plan: Plan, overwrite: bool) -> None:
        """The same plan resumes; another one may replace a finished evaluation only if asked."""
        self.path, self.plan = Path(out), plan
        check_replaceable(self.path, _PLAN_FILE, overwrite=True)
        if (self.path / METRICS_FILE).exists():
            remedy = "Give another --out, or --overwrite to replace it."
            now = plan.model_dump(mode="json", exclude={"table"})
            if not overwrite and not now.items() <= read_stored(self.path / _PLAN_FILE, dict, remedy).items():
                raise UsageError(f"{self.path}: holds another evaluation. {remedy}")
            (self.path / METRICS_FILE).unlink()  # It is written last, so a folder that has it is whole.
        plan.write(self.path / _PLAN_FILE)

    def fits_of(self, model: object) -> Path:
        """Where to keep one model's fits to this cohort and these features."""
        return self.path / "fits" / digest(VERSION, self.plan.cohort, self.plan.features, model)

    def finish(self, metrics: Metrics, predictions: Sequence[dict[str, object]], **page: object) -> None:
        write_rows(self.path / "predictions.csv", predictions)
        write_page(self.path / "report.html", f"{metrics.job}_evaluation.html", metrics=metrics, **page)
        metrics.write(self.path / METRICS_FILE)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
