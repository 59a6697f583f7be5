"""Each scanner's weeks: orders, failures and drift."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean, median

from ihcreq import Rate
from ihcreq.orders import DECIDED, Order, Scan
from pathtool.records import Record
from pathtool.site.familiarity import USUALLY_UNFAMILIAR

NOT_FOR_THE_MODEL = ("out_of_scope", "duplicate", "replaced", "renamed")
_FEWEST = 10
_MOST_UNDECIDED = 0.1


def rate_of(called: Sequence[bool], patients: Sequence[str]) -> Rate | None:
    return Rate.of(called, patients) if called else None


class Week(Record):
    week: str
    scanner: str
    files: int
    states: dict[str, int]
    not_assessed_reasons: dict[str, int]
    blocks: int
    orders: int
    order_states: dict[str, int]
    order_rate: float | None
    request_rate: Rate | None
    expected_rate: float | None
    unfamiliar_share: float | None
    median_score: float | None
    median_blurred_share: float | None
    median_tissue_mm2: float | None
    models: list[str]
    flags: list[str]


def by_week(scans: Sequence[Scan], orders: Sequence[Order]) -> list[Week]:
    groups: dict[tuple[str, str], list[Scan]] = defaultdict(list)
    for scan in scans:
        groups[datetime.fromtimestamp(scan.seen_at, UTC).strftime("%G-W%V"), scan.scanner].append(scan)
    by_result = {order.finding.result: order for order in orders if not order.superseded}
    return [_week(week, name, groups[week, name], by_result) for week, name in sorted(groups)]


def _week(week: str, scanner: str, scans: list[Scan], orders: Mapping[str, Order]) -> Week:
    states = Counter(str(scan.state) for scan in scans)
    wanted = sum(count for state, count in states.items() if state not in NOT_FOR_THE_MODEL)
    judged = [scan for scan in scans if scan.state in DECIDED]
    scored = [(scan, who) for scan in judged if scan.state != "not_assessed" and (who := scan.facts.identity)]
    made = Counter(str(order.state) for scan in judged if (order := orders.get(scan.facts.result or "?")))
    blocks = {who.block_key for scan in judged if (who := scan.facts.identity)}
    rate = rate_of([scan.state == "request" for scan, _ in scored], [who.patient for _, who in scored])
    expected, unfamiliar = _values([scan for scan, _ in scored], "expected_rate"), _values(judged, "unfamiliar_share")
    undecided = sum(states[state] for state in ("not_assessed", "failed", "held", "vanished"))
    flags = []
    if rate and expected and len(scored) >= _FEWEST and not rate.interval[0] <= fmean(expected) <= rate.interval[1]:
        flags.append(f"{rate.value:.0%} of slides were requested, against {fmean(expected):.0%} in training.")
    if unfamiliar and fmean(unfamiliar) > USUALLY_UNFAMILIAR:
        flags.append(f"{fmean(unfamiliar):.0%} of the tiles are unlike the training data.")
    if wanted >= _FEWEST and undecided > _MOST_UNDECIDED * wanted:
        flags.append(f"{undecided} of {wanted} slides got no decision.")
    return Week(
        week=week,
        scanner=scanner,
        files=len(scans),
        states=states,
        not_assessed_reasons=Counter(str(s.facts.reason_code) for s in judged if s.state == "not_assessed"),
        blocks=len(blocks),
        orders=made.total(),
        order_states=made,
        order_rate=made.total() / len(blocks) if blocks else None,
        request_rate=rate,
        expected_rate=fmean(expected) if expected else None,
        unfamiliar_share=fmean(unfamiliar) if unfamiliar else None,
        median_score=_median(judged, "score"),
        median_blurred_share=_median(judged, "blurred_share"),
        median_tissue_mm2=_median(judged, "tissue_mm2"),
        models=sorted({scan.facts.model_sha256 or "" for scan in judged}),
        flags=flags,
    )


def _values(scans: list[Scan], key: str) -> list[float]:
    return [value for scan in scans if (value := getattr(scan.facts, key)) is not None]


def _median(scans: list[Scan], key: str) -> float | None:
    return median(values) if (values := _values(scans, key)) else None
