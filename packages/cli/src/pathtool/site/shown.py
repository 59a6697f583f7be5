"""Orders, scans and cases as a person is shown them, by command or on the review page."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Self

from ihcreq import CaseDecision
from ihcreq.orders import Identity, Intake, Listings, Order, OrderBook, Scan, ScanState, State, iso_time
from pathtool.records import Record
from pathtool.site.cases import NOT_SCANNED, Case
from pathtool.site.settings import Site

_MEANINGS = {
    State.SHADOW: ("It was recorded in shadow mode, and is never sent.", ""),
    State.AWAITING: ("It waits for a person.", "Release it or cancel it."),
    State.QUEUED: ("It has not gone out yet.", "The watcher sends it as soon as it can."),
    State.SENDING: ("It is being sent.", ""),
    State.SENT: ("It was handed over, with no word that it was taken.", ""),
    State.ACCEPTED: ("The laboratory's system has taken it.", ""),
    State.REFUSED: ("The laboratory's system refused it.", "Remove the cause and release it, or cancel it."),
    State.UNKNOWN: ("It may have arrived.", "Look in the laboratory's system, and say whether it did."),
    State.SUPPRESSED: ("It is not sent.", ""),
    State.CANCELLING: ("Its cancellation is not confirmed.", "Look in the laboratory's system, and say if it arrived."),
    State.CANCELLED: ("It was cancelled.", ""),
}


class ShownOrder(Record):
    id: str
    state: str
    reason: str
    """Why it is in that state, and what the records have against it."""
    why: str
    """The same in whole sentences, with the next step."""
    panel: str
    slide: str
    patient: str
    case: str
    block: str
    level: str
    stain: str
    score: float
    threshold: float
    model_sha256: str
    result: str
    """The result folder that it rests on."""
    results: tuple[str, ...]
    """Those of all its block's levels and rescans, its own first."""
    case_note: str
    """Which slides of its case have not been judged."""
    created_at: str
    released_by: str | None
    releasable: bool
    cancellable: bool
    resolvable: bool
    contradicted: bool
    """The records were corrected after it had gone out. `cancel` it, or `resolve` it as arrived."""
    superseded: bool
    """It was withdrawn, and its block may have a later order."""

    @classmethod
    def of(cls, order: Order, book: OrderBook, case: Case) -> Self:
        finding, who, decision = order.finding, order.finding.identity, case.decision()
        block = (s.facts for _, s in case.scans if s.facts.identity and s.facts.identity.block_key == who.block_key)
        results = [facts.result for facts in sorted(block, key=lambda facts: -(facts.score or 0))]
        return cls(
            id=order.id,
            state=str(order.state),
            reason=order.why,
            why=_in_words(order, book),
            panel=order.panel,
            **{key: value for key, value in vars(who).items() if not key.endswith("_name")},
            score=finding.score,
            threshold=finding.threshold,
            model_sha256=finding.model_sha256,
            result=finding.result,
            results=tuple(dict.fromkeys(filter(None, [finding.result, *results]))),
            case_note=decision.note if decision else "",
            created_at=iso_time(order.created_at),
            released_by=order.released_by,
            releasable=book.why_not_release(order) is None,
            cancellable=book.why_not_cancel(order) is None,
            resolvable=order.contradicted or order.state in (State.UNKNOWN, State.CANCELLING),
            contradicted=order.contradicted,
            superseded=order.superseded,
        )


class ShownScan(Record):
    scanner: str
    path: str
    state: ScanState
    reason: str
    seen_at: str
    sha256: str | None
    slide: str | None
    """What its name or barcode says, even if the export does not know it."""
    identity: Identity | None
    """As the export last named it."""
    identity_source: str | None
    score: float | None
    result: str | None
    """The name of its result folder."""
    order: str | None
    """The number of its block's order."""
    file: str | None
    """Where it lies now. None once it has left the scanner's folder."""

    @classmethod
    def of(cls, scan: Scan, site: Site, orders: Mapping[tuple[str, str], str]) -> Self:
        facts, file = scan.facts, file_of(scan, site)
        return cls(
            scanner=scan.scanner,
            path=scan.path,
            state=scan.state,
            reason=scan.reason,
            seen_at=iso_time(scan.seen_at),
            identity=facts.identity,
            order=orders.get(facts.identity.block_key) if facts.identity and scan.state != "renamed" else None,
            file=str(file) if file else None,
            **{key: getattr(facts, key) for key in ("sha256", "slide", "identity_source", "score", "result")},
        )


class ShownBlock(Record):
    block: str
    decision: str
    score: float | None
    slides: tuple[str, ...]
    """The strongest first."""
    unscanned: tuple[str, ...]
    """Those of them that the export lists, and of which no scan has come."""


class ShownCase(Record):
    patient: str
    case: str
    decision: str
    score: float | None
    note: str
    """Which of its slides have not been judged."""
    blocks: tuple[ShownBlock, ...]
    """Ranked."""

    @classmethod
    def of(cls, patient: str, case: str, found: CaseDecision) -> Self:
        blocks = tuple(
            ShownBlock(
                block=b.block,
                decision=b.decision,
                score=b.score,
                slides=tuple(s.slide for s in b.slides),
                unscanned=tuple(s.slide for s in b.slides if s.reason == NOT_SCANNED),
            )
            for b in found.blocks
        )
        return cls(
            patient=patient, case=case, decision=found.decision, score=found.score, note=found.note, blocks=blocks
        )


def shown_orders(book: OrderBook, orders: list[Order]) -> list[ShownOrder]:
    case = cache(lambda key: Case.of(key, book.ledger))
    return [ShownOrder.of(order, book, case(order.finding.identity.block_key[0])) for order in orders]


def shown_scans(book: OrderBook, site: Site) -> list[ShownScan]:
    orders = {order.finding.identity.block_key: order.id for order in book.orders() if not order.superseded}
    return [ShownScan.of(scan, site, orders) for scan in Intake(book.ledger).scans()]


def open_cases(book: OrderBook) -> list[ShownCase]:
    """Those in the export of which a scan has come."""
    cases = (Case.of(key, book.ledger) for key in Listings(book.ledger).listed() if key)
    return [
        ShownCase.of(case.listing.patient, case.listing.case, found)
        for case in cases
        if case.scans and case.listing and (found := case.decision())
    ]


def file_of(scan: Scan, site: Site) -> Path | None:
    return next((s.folder / scan.path for s in site.scanner if s.name == scan.scanner and not scan.gone), None)


def _in_words(order: Order, book: OrderBook) -> str:
    meaning, step = _MEANINGS[order.state]
    if order.contradicted:
        step = "Cancel it, or say that it is to stand."
    elif order.state in (State.AWAITING, State.REFUSED) and (obstacle := book.why_not_release(order)):
        step = f"It cannot be released: {obstacle}"
    reason = order.why or ("in approve mode, every order does." if order.state == State.AWAITING else "")
    return " ".join(filter(None, (f"{meaning[:-1]}: {reason.rstrip('.')}." if reason else meaning, step)))
