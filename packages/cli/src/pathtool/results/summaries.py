"""A folder's tables, a row a result. They are only ever written: the results are the record."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from ihcreq import decide_cases
from pathtool.results.kinds import SlideResult, VolumeResult
from pathtool.results.result import Origin, Result
from pathtool.tables.write import write_rows

SUMMARY_FILE, DECISIONS_FILE, CASES_FILE = "summary.csv", "decisions.csv", "cases.csv"
Rows = list[dict[str, object]]
Kind = TypeVar("Kind", bound=Result)


def write_summaries(folder: Path, results: Sequence[Result]) -> None:
    for file, view in {SUMMARY_FILE: volume_rows, DECISIONS_FILE: slide_rows, CASES_FILE: block_rows}.items():
        if rows := view(results):
            write_rows(folder / file, rows)


def volume_rows(results: Sequence[Result]) -> Rows:
    """Failures first, and then the highest risk."""
    rows: Rows = []
    for result in sorted(_of_kind(results, VolumeResult), key=lambda r: (not r.failure, -(r.risk or 0))):
        first = None if result.failure else next(iter(result.selected), None)
        status, message = "failed" if result.failure else result.status, result.failure or " ".join(result.warnings)
        figures = {name: first and getattr(first, name) for name in ("risk", "slice", "depth_um")}
        rows.append({"volume": result.name, "status": status, **figures, "message": message, **result.whose})
    return rows


def slide_rows(results: Sequence[Result]) -> Rows:
    return [
        {"slide": r.name, "decision": r.outcome, "score": r.urgency, "threshold": r.threshold}
        | {"reason": r.failure or r.reason, **r.whose}
        for r in sorted(_of_kind(results, SlideResult), key=lambda result: result.name)
    ]


def block_rows(results: Sequence[Result]) -> Rows:
    """Each case's blocks, the strongest first."""
    slides = [result.as_evidence() for result in _of_kind(results, SlideResult) if result.case]
    return [
        {"patient": case.patient, "case": case.case, "case_decision": case.decision, "rank": rank}
        | {"block": block.block, "decision": block.decision, "score": block.score, "slide": block.slides[0].slide}
        | {"note": case.note}
        for case in decide_cases(slides)
        for rank, block in enumerate(case.blocks, 1)
    ]


def _of_kind(results: Sequence[Result], kind: type[Kind]) -> list[Kind]:
    """A result that cannot be read is a failure among the others, or it would drop out of sight."""
    own = [result for result in results if isinstance(result, kind)]
    return own and own + [kind.failed(Origin(), r.failure or "").at(r.folder) for r in results if not r.job]
