"""What both jobs' evaluations share: their folder, and how figures are written."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mil3d.folds import patients_by_class
from mil3d.metrics import Estimate
from pathtool.batch.results import FORMAT_VERSION, VERSION
from pathtool.errors import UsageError
from pathtool.files import check_replaceable, write_json
from pathtool.model_folder import TrainedOn, patient_code
from pathtool.tables.row import Row

METRICS_FILE = "metrics.json"
_PLAN_FILE = "evaluation.json"


def claim_folder(out: Path, plan: dict[str, Any], overwrite: bool) -> dict[str, Any]:
    """Take `out` for the evaluation that `plan` describes, and return how its metrics start.

    The same plan resumes; another one may replace a finished evaluation only if asked.
    """
    origin: dict[str, Any] = json.loads(
        json.dumps({"format_version": FORMAT_VERSION, "pathtool_version": VERSION} | plan)
    )
    check_replaceable(out, _PLAN_FILE, overwrite=True)
    if (out / METRICS_FILE).exists():
        if not overwrite and json.loads((out / _PLAN_FILE).read_bytes()) != origin:
            raise UsageError(f"{out}: holds another evaluation. Give another --out, or --overwrite to replace it.")
        (out / METRICS_FILE).unlink()  # It is written last, so a folder that has it is whole.
    write_json(out / _PLAN_FILE, origin)
    return origin


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def with_interval(name: str, estimate: Estimate) -> dict[str, Any]:
    return {name: estimate.value, f"{name}_ci": [estimate.low, estimate.high]}


def evidence_warnings(auc: Estimate, truth: Sequence[bool], patients: Sequence[str]) -> list[str]:
    """What a reader must know before quoting the AUC."""
    fewest = min(patients_by_class(truth, patients))
    warnings = []
    if auc.low <= 0.5:
        warnings.append("The AUC's interval reaches chance (0.5): this cohort does not show that the model works.")
    if auc.low == 1:
        warnings.append("No pair is ranked wrongly, so the AUC's interval has no width. It is not that sure.")
    if fewest < 10:
        warnings.append(f"One class has only {fewest} patients, so even these intervals are too narrow to trust.")
    return warnings


def refuse_if_trained_on(row: Row, patient: str, source: str, training: TrainedOn) -> None:
    """`source` is the fingerprint of the row's input."""
    if patient_code(patient) in training.patient_codes or source in training.input_fingerprints:
        row.complain(f"the model was trained on this patient ({patient}) or file. Leave the row out.")
