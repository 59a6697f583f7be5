"""The figures of `pathtool ihc monitor`: each scanner's weeks, and shadow mode against the pathologists."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from statistics import fmean, median
from typing import Any

from ihcreq import Rate
from ihcreq.orders.intake import DECIDED, Scan
from ihcreq.orders.records import Identity, Order

BlockKey = tuple[str, str]
_NOT_FOR_THE_MODEL = ("out_of_scope", "duplicate", "replaced")
_FEWEST = 10
_MOST_UNFAMILIAR = 0.15
"""The model's limits put almost none of its training tiles here."""
_MOST_UNDECIDED = 0.1


def by_week(scans: Sequence[Scan], orders: Sequence[Order]) -> list[dict[str, Any]]:
    groups: dict[tuple[str, str], list[Scan]] = defaultdict(list)
    for scan in scans:
        groups[datetime.fromtimestamp(scan.seen_at, UTC).strftime("%G-W%V"), scan.scanner].append(scan)
    by_result = {order.finding.result: order for order in orders}
    return [{"week": week, "scanner": name} | _week(groups[week, name], by_result) for week, name in sorted(groups)]


def _week(scans: list[Scan], orders: Mapping[str, Order]) -> dict[str, Any]:
    states = Counter(scan.state for scan in scans)
    wanted = sum(count for state, count in states.items() if state not in _NOT_FOR_THE_MODEL)
    judged = [scan for scan in scans if scan.state in DECIDED]
    scored = [scan for scan in judged if scan.state != "not_assessed"]
    made = Counter(str(orders[s.facts["result"]].state) for s in judged if s.facts["result"] in orders)
    blocks = {_identity(scan).block_key for scan in judged}
    rate = _rate([scan.state == "request" for scan in scored], [_identity(scan).patient for scan in scored])
    expected, unfamiliar = _values(scored, "expected_rate"), _values(judged, "unfamiliar_share")
    undecided = sum(states[state] for state in ("not_assessed", "failed", "held", "vanished"))
    flags = []
    if (
        rate
        and expected
        and len(scored) >= _FEWEST
        and not rate["interval"][0] <= fmean(expected) <= rate["interval"][1]
    ):
        flags.append(f"{rate['value']:.0%} of slides were requested, against {fmean(expected):.0%} in training.")
    if unfamiliar and fmean(unfamiliar) > _MOST_UNFAMILIAR:
        flags.append(f"{fmean(unfamiliar):.0%} of the tiles are unlike the training data.")
    if wanted >= _FEWEST and undecided > _MOST_UNDECIDED * wanted:
        flags.append(f"{undecided} of {wanted} slides got no decision.")
    medians = {key: _values(judged, key) for key in ("score", "blurred_share", "tissue_mm2")}
    return {
        "files": len(scans),
        "states": dict(states),
        "not_assessed_reasons": dict(Counter(s.facts["reason_code"] for s in judged if s.state == "not_assessed")),
        "blocks": len(blocks),
        "orders": made.total(),
        "order_states": dict(made),
        "order_rate": made.total() / len(blocks) if blocks else None,
        "request_rate": rate,
        "expected_rate": fmean(expected) if expected else None,
        "unfamiliar_share": fmean(unfamiliar) if unfamiliar else None,
        **{f"median_{key}": median(values) if values else None for key, values in medians.items()},
        "models": sorted({scan.facts["model_sha256"] for scan in judged}),
        "flags": flags,
    }


def against_pathologists(scans: Sequence[Scan], ordered: Mapping[BlockKey, bool]) -> dict[str, Any]:
    """By block, in shadow mode only: once orders go out, the pathologists' own are no longer independent of them."""
    shadow = [scan for scan in scans if scan.mode == "shadow" and scan.state not in (*_NOT_FOR_THE_MODEL, "waiting")]
    named = [scan for scan in shadow if "identity" in scan.facts and scan.state != "held"]
    blocks: dict[BlockKey, list[Scan]] = defaultdict(list)
    for scan in named:
        blocks[_identity(scan).block_key].append(scan)
    called = {key: any(scan.state == "request" for scan in group) for key, group in blocks.items()}
    who = {key: _identity(group[0]) for key, group in blocks.items()}
    needed, others = ([key for key in blocks if ordered.get(key) is truth] for truth in (True, False))
    return {
        "blocks": len(blocks),
        "needed": len(needed),
        "not_needed": len(others),
        "blocks_not_in_table": len(blocks) - len(needed) - len(others),
        "slides_without_identity": len(shadow) - len(named),
        "sensitivity": _rate([called[key] for key in needed], [who[key].patient for key in needed]),
        "false_positive_rate": _rate([called[key] for key in others], [who[key].patient for key in others]),
        "missed": [
            {"case": who[key].case, "block": who[key].block, "slides": {s.path: s.state for s in blocks[key]}}
            for key in needed
            if not called[key]
        ],
    }


def _identity(scan: Scan) -> Identity:
    return Identity(**scan.facts["identity"])


def _values(scans: list[Scan], key: str) -> list[float]:
    return [scan.facts[key] for scan in scans if scan.facts.get(key) is not None]


def _rate(called: list[bool], patients: list[str]) -> dict[str, Any] | None:
    return asdict(Rate.of(called, patients)) if called else None
