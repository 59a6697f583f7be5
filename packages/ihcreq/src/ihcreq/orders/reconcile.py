"""Derive a case's orders from what is known today, and move the ledger's towards them. Doing it twice changes nothing.

An order that has not gone out follows its evidence, and is withdrawn with it. One that has gone out is never changed:
if its evidence goes, a person is told.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ihcreq.orders.policy import Tally
from ihcreq.orders.records import OUT, UNSENT, Check, Finding, Order, State, iso_time
from ihcreq.orders.register import Register

Evidence = Mapping[Finding, int | None]
"""Findings, each with the number of its scan in the ledger."""


@dataclass(frozen=True)
class CaseFacts:
    key: str
    evidence: Evidence
    """Every slide of the case for which the model asks for IHC."""
    awaited: Sequence[str] = ()
    """Its slides that are yet to be judged."""
    wait_s: float = 0


def reconcile_case(book: Register, case: CaseFacts, check: Check) -> None:
    blocks: dict[tuple[str, str], dict[Finding, int | None]] = defaultdict(dict)
    for finding, slide_id in case.evidence.items():
        blocks[finding.identity.block_key][finding] = slide_id
    with book.ledger.transaction():
        for order in book.of_case(case.key):
            if not order.superseded:
                revise(book, order, blocks[order.finding.identity.block_key], check)
        # Of any panel: a new panel in the settings is no reason to stain a block again.
        ordered = {order.finding.identity.block_key for order in book.of_case(case.key) if not order.superseded}
        for key, evidence in blocks.items():
            if evidence and key not in ordered:
                place(book, evidence, check)
        allot(book, case)
        book.ledger.run("DELETE FROM unsettled WHERE case_key = ?", case.key)


def place(book: Register, evidence: Evidence, check: Check) -> Order:
    """A block's new order. If it is to go by itself, it is queued for `allot`."""
    finding = _strongest(evidence, check)
    state, reason = book.policy.first_state(finding, Tally(0, 0, bool(book.stopped())), time.time())
    if state == State.QUEUED and (earlier := _forerunner(book, finding)):
        state, reason = (
            State.AWAITING,
            f"it corrects order {earlier.id}. Check that the block was not stained for that.",
        )
    if (objection := check(finding.identity)) and objection.final:
        state, reason = State.SUPPRESSED, objection.reason
    order = book.create(finding, state, reason, evidence[finding])
    book.heed(order, objection)
    return order


def revise(book: Register, order: Order, evidence: Evidence, check: Check) -> None:
    who = order.finding.identity
    own = {finding: slide_id for finding, slide_id in evidence.items() if finding.identity.patient == who.patient}
    lost = "" if own else objection.reason if (objection := check(who)) else "no scan of its block asks for it now."
    if order.state in (*OUT, State.SENDING, State.CANCELLING):
        if bool(lost) != bool(order.doubt):
            book.change(order.id, doubt=lost, overruled="")
            book.ledger.record("contradicted" if lost else "supported", None, order.id, reason=lost)
    elif lost:
        book.supersede(order, f"it is withdrawn: {lost}")
    elif order.state != State.CANCELLED:
        _follow(book, order, own, check)
        _heed(book, book.order(order.id), check)


def allot(book: Register, case: CaseFacts) -> None:
    """Once the case is complete, or has been waited for, let its orders out: the highest scores first, to the cap."""
    orders, now = book.of_case(case.key), time.time()
    automatic = [order for order in orders if order.state == State.QUEUED and not order.released_by]
    taken = sum(order.released_at is not None for order in orders if order not in automatic)
    until = min((order.created_at for order in automatic if order.waits_for_case), default=0) + case.wait_s
    for order in sorted(automatic, key=lambda order: (-order.finding.score, order.finding.identity.slide)):
        if order.waits_for_case and case.awaited and now < until:
            reason = f"it waits for the rest of its case ({', '.join(case.awaited)}), at most until {iso_time(until)}."
            if reason != order.reason:
                book.change(order.id, reason=reason)
            continue
        in_day, stopped = (book.let_out_since(now - 86400), book.stopped()) if order.waits_for_case else (0, None)
        state, reason = book.policy.first_state(order.finding, Tally(taken, in_day, bool(stopped)), now)
        if state != State.QUEUED:
            book.hold_back(order.id, State.AWAITING, reason or f"the site went back to {book.policy.mode} mode.")
            continue
        taken += 1
        if order.waits_for_case:
            book.let_out(order.id, None)


def _strongest(evidence: Evidence, check: Check) -> Finding:
    def rank(finding: Finding) -> tuple[bool, float]:
        objection = check(finding.identity)
        return bool(objection and (objection.final or objection.for_a_person)), -finding.score

    return min(evidence, key=rank)


def _follow(book: Register, order: Order, evidence: Evidence, check: Check) -> None:
    """The level with the highest score; but what a person approved stays, for as long as it is evidence."""
    slide = order.finding.identity.slide
    approved = {found: scan for found, scan in evidence.items() if order.released_by and found.identity.slide == slide}
    if order.state == State.QUEUED and order.released_by and not approved:
        book.hold_back(order.id, State.AWAITING, f"it was released for slide {slide}, and now rests on another.")
    if (finding := _strongest(approved or evidence, check)) != order.finding:
        book.follow(book.order(order.id), finding, evidence[finding])


def _heed(book: Register, order: Order, check: Check) -> None:
    objection = check(order.finding.identity)
    if order.state == State.SUPPRESSED and (not objection or objection.for_a_person):
        # Never by itself: a stain that has left the export may have been made.
        in_shadow = "shadow" in (book.policy.mode, order.finding.first_seen_in)
        reason = f"it is no longer ruled out. Before, {order.reason}"
        book.hold_back(order.id, State.SHADOW if in_shadow else State.AWAITING, reason)
    book.heed(book.order(order.id), objection)


def _forerunner(book: Register, finding: Finding) -> Order | None:
    """An order that went out or was cancelled, for this block or for this glass under another case or block."""
    who = finding.identity
    block = [order for order in book.of_case(who.block_key[0]) if order.finding.identity.block_key == who.block_key]
    glass = [order for order in book.of_slide(who.slide) if order.finding.identity.block_key != who.block_key]
    earlier = [order for order in block if order.superseded] + glass
    return next((order for order in earlier if order.state not in (*UNSENT, State.SHADOW, State.SUPPRESSED)), None)
