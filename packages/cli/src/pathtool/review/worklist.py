"""The worklist: every case, and how far its review has come."""

from typing import Any

from pathtool.review.cases import Case
from pathtool.review.folder import ReviewFolder
from pathtool.review.readings import Readings


def worklist(folder: ReviewFolder, reader: str) -> list[dict[str, Any]]:
    """The highest risk first, and last what has no score to trust. Blind, by name: any other order would tell."""
    readings = folder.readings(folder.cases(), reader)
    cases = list(readings) if folder.blind else sorted(readings, key=_urgency)
    return [_row(folder, case, readings[case]) for case in cases]


def _urgency(case: Case) -> tuple[bool, float]:
    return case.result.outcome == "not_assessed", -(case.result.urgency or 0)


def _row(folder: ReviewFolder, case: Case, readings: Readings) -> dict[str, Any]:
    asked = set(folder.to_label(case))
    row: dict[str, Any] = {
        "id": case.id,
        "name": case.name,
        "reviewed": asked <= readings.graded_slices if asked else bool(readings.of("grade") or readings.of("verdict")),
        "flagged": bool(readings.of("flag")),
        "asked": len(asked),
        "graded": len(asked & readings.graded_slices if asked else readings.graded_slices),
    }
    if not folder.blind:
        row |= {"outcome": case.result.outcome, "score": case.result.urgency}
    return row
