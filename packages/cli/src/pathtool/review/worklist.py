"""The worklist: slides by case and block, biopsies by patient, and how far the review of each has come."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NotRequired, TypedDict

from ihcreq import SlideDecision, decide_cases, loose_key
from pathtool.encoding.unseen import CAUSES
from pathtool.results import SlideResult, Specimen
from pathtool.results.result import Outcome
from pathtool.review.folder import ReviewFolder
from pathtool.review.notices import notices_of
from pathtool.review.readings import Readings
from pathtool.review.scans import Scan

_URGENCY: dict[Outcome, int] = {"request": 0, "scored": 0, "no_request": 1, "unscored": 1, "not_assessed": 2}
_key = lru_cache(1 << 16)(loose_key)


class Judged(TypedDict, total=False):
    """A blind review is sent neither."""

    outcome: Outcome
    score: float | None


class ScanRow(Judged):
    id: str
    name: str
    level: str
    reviewed: bool
    flagged: bool
    asked: int
    graded: int
    notices: list[str]
    obstacle: NotRequired[str]
    unseen: NotRequired[list[tuple[str, str, float]]]
    """The cause, its remedy and the square millimetres."""


class BlockRow(Judged):
    name: str
    scans: list[ScanRow]


class CaseRow(Judged):
    id: str
    patient: str
    name: str
    """Empty where only the patient is known, or nothing."""
    of_slides: bool
    blocks: list[BlockRow]


def worklist(folder: ReviewFolder, reader: str) -> list[CaseRow]:
    """The highest risk first, and last what has no score to trust. Blind, by name: any other order would tell."""
    readings = folder.readings(folder.scans(), reader)
    cases: dict[object, list[tuple[Scan, Specimen]]] = defaultdict(list)
    for scan in readings if folder.blind else sorted(readings, key=_urgency):
        whose = folder.specimen(scan, readings[scan])
        case = _key(whose.case) if scan.is_slide else ""
        person = whose.site, whose.person
        cases[(scan.is_slide, person, case) if case or whose.patient else scan].append((scan, whose))
    return [_case(folder, scans, readings) for scans in cases.values()]


def _outcome(scan: Scan) -> Outcome:
    return "not_assessed" if scan.filing and scan.filing.obstacle else scan.result.outcome


def _score(scan: Scan) -> float | None:
    return None if _outcome(scan) == "not_assessed" else scan.result.urgency


def _urgency(scan: Scan) -> tuple[int, float]:
    return _URGENCY[_outcome(scan)], -(scan.result.urgency or 0)


def _case(folder: ReviewFolder, scans: Sequence[tuple[Scan, Specimen]], readings: dict[Scan, Readings]) -> CaseRow:
    blocks: dict[str, list[tuple[Scan, Specimen]]] = defaultdict(list)
    for scan, whose in scans:
        blocks[_key(whose.block)].append((scan, whose))
    first, whose = scans[0]
    return {
        "id": f"case-{min(scan.id for scan, _ in scans)}",
        "patient": whose.patient,
        "name": whose.case if first.is_slide else "",
        "of_slides": first.is_slide,
        "blocks": [
            {
                "name": block[0][1].block,
                "scans": [_row(folder, scan, readings[scan]) for scan, _ in block],
                **_judged(folder, [scan for scan, _ in block]),
            }
            for block in blocks.values()
        ],
        **_judged(folder, [scan for scan, _ in scans]),
    }


def _judged(folder: ReviewFolder, ranked: Sequence[Scan]) -> Judged:
    if folder.blind:
        return {}
    outcome = _outcome(ranked[0])
    if outcome == "no_request" and _outcome(ranked[-1]) == "not_assessed":  # A rescan may make up for it.
        outcome = decide_cases(map(_as_evidence, ranked))[0].decision
    return {"outcome": outcome, "score": None if outcome == "not_assessed" else _score(ranked[0])}


def _as_evidence(scan: Scan) -> SlideDecision:
    slide = (scan.filing and scan.filing.slide) or scan.name
    return SlideDecision("case", "block", slide, "no_request" if _outcome(scan) == "no_request" else "not_assessed")


def _row(folder: ReviewFolder, scan: Scan, readings: Readings) -> ScanRow:
    asked, graded = set(folder.to_label(scan)), readings.graded
    row: ScanRow = {
        "id": scan.id,
        "name": scan.name,
        "level": scan.filing.level if scan.filing else "",
        "reviewed": asked <= graded if asked else bool(graded or readings.of("verdict")),
        "flagged": bool(readings.of("flag")),
        "asked": len(asked),
        "graded": len(graded & asked if asked else graded - {None}),
        "notices": notices_of(scan, folder.blind),
    }
    if not folder.blind:
        row["outcome"], row["score"] = _outcome(scan), _score(scan)
        row["obstacle"] = scan.filing.obstacle if scan.filing else ""
        if isinstance(scan.result, SlideResult) and scan.result.unseen_mm2:
            row["unseen"] = [(CAUSES[c].words, CAUSES[c].remedy, mm2) for c, mm2 in scan.result.unseen_mm2.items()]
    return row
