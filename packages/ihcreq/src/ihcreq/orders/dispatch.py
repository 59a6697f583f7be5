"""Sending. A message is marked before its first byte leaves, so a crash leaves doubt and never a second order.

    ready --commit--> sending --reply, commit--> closed, or ready if it cannot have arrived, or else doubtful

One process sends at a time. Whoever gets that turn knows that a message still marked `sending` has lost its sender.
"""

import sqlite3
import time
from collections.abc import Callable
from typing import NamedTuple

from ihcreq.orders.records import Check, Message, Objection, Order, Reply, State
from ihcreq.orders.register import Register


class Problem(NamedTuple):
    text: str
    refused: bool
    """If not, the receiver failed."""


def dispatch(
    book: Register, check: Check, due: Callable[[Order], bool] = lambda _: True, wait_s: float = 0
) -> list[Problem]:
    """Send for the orders that are `due`, until the receiver fails. `wait_s` is for another sender to finish."""
    problems = []
    with book.ledger.turn("sending", wait_s) as ours:
        if not ours:
            return []
        for row in book.ledger.run("SELECT * FROM messages WHERE state != 'closed' AND state = 'sending'"):
            _settle(book, _message(row), Reply("unknown", "the sender stopped before a reply was recorded."), True)
        # Fewest attempts first, so that a message which upsets the receiver does not hold up the rest.
        for row in book.ledger.run("SELECT * FROM messages WHERE state != 'closed' ORDER BY attempts, rowid"):
            message = _message(row)
            if not book.output or not due(book.order(message.order_id)) or not (was := _begin(book, message, check)):
                continue
            reply = book.output.send(message)
            _settle(book, message, reply, was == "doubtful")
            if reply.outcome not in ("accepted", "sent"):
                what = f"the cancellation of {message.order_id}" if message.cancel else f"order {message.order_id}"
                text = f"{message.address}: {what} is {reply.outcome.replace('_', ' ')}: {reply.detail}"
                problems.append(Problem(text, reply.outcome == "refused"))
            if reply.outcome in ("unknown", "not_delivered"):
                break
    return problems


def _begin(book: Register, message: Message, check: Check) -> str | None:
    """Mark the message as being sent, if it may be, and return the state that it was in."""
    assert book.output
    # Asked before the ledger is locked, since a share may be slow. Any change of the slide closes the message.
    objection = None if message.cancel else check(book.order(message.order_id).finding.identity)
    with book.ledger.transaction():
        was: str = book.ledger.run("SELECT state FROM messages WHERE id = ?", message.id)[0][0]
        order, same_route = book.order(message.order_id), message.address == book.output.address
        if was == "closed" or (was == "doubtful" and not book.output.repeats_are_safe):
            return None
        if not message.cancel and not _order_may_go(book, order, objection, same_route):
            return None
        if book.policy.mode == "shadow" or not same_route:
            return None
        book.ledger.run("UPDATE messages SET state = 'sending', attempts = attempts + 1 WHERE id = ?", message.id)
        book.move(order.id, State.CANCELLING if message.cancel else State.SENDING, order.reason, message=message.id)
    return was


def _order_may_go(book: Register, order: Order, objection: Objection | None, same_route: bool) -> bool:
    """The last look. Much may have changed since the order was queued."""
    if order.state == State.UNKNOWN:
        # A stain in the records may be this very order, so it stays unknown until a person looks.
        return not objection and not book.stopped()
    allowed, mode, unapproved = book.heed(order, objection), book.policy.mode, order.released_by is None
    for applies, reason in (
        (mode == "shadow" or (unapproved and mode == "approve"), f"the site went back to {mode} mode."),
        (not same_route, "the output changed before it was sent."),
        (unapproved and book.policy.too_old(order.finding, time.time()), "it could not be sent in time."),
    ):
        if applies and book.order(order.id).state == State.QUEUED:
            book.hold_back(order.id, State.AWAITING, reason)
            return False
    return allowed and not book.stopped()


def _settle(book: Register, message: Message, reply: Reply, may_have_arrived: bool) -> None:
    reason, kept = reply.detail, "closed"
    if reply.outcome == "sent" and message.cancel and book.output and book.output.answers:
        state, reason = State.CANCELLING, f"{reason} Check in the laboratory's system that it is cancelled."
    elif reply.outcome in ("accepted", "sent"):
        state = State.CANCELLED if message.cancel else State(reply.outcome)
        reason = _why_cancelled(book, message.order_id) if message.cancel else reason
    elif reply.outcome == "refused" and may_have_arrived:
        # It may be refused just because the first copy was taken.
        state = State.CANCELLING if message.cancel else State.UNKNOWN
        reason = f"the first reply was lost, and a repeat was refused: {reason}"
    elif reply.outcome == "refused":
        state = _before_cancelling(book, message.order_id) if message.cancel else State.REFUSED
        reason = f"the cancellation was refused: {reason}" if message.cancel else reason
    elif reply.outcome == "unknown" or may_have_arrived:
        state, kept = State.CANCELLING if message.cancel else State.UNKNOWN, "doubtful"
        reason = reason if reply.outcome == "unknown" else f"a reply was lost, and a repeat failed: {reason}"
    else:
        state, kept = State.CANCELLING if message.cancel else State.QUEUED, "ready"
    with book.ledger.transaction():
        book.ledger.run("UPDATE messages SET state = ? WHERE id = ?", kept, message.id)
        text = reply.body.decode(errors="backslashreplace")
        book.move(message.order_id, state, reason, message=message.id, outcome=reply.outcome, reply=text)


def _why_cancelled(book: Register, order_id: str) -> str:
    asked = "event = 'cancelling' AND json_extract(details, '$.by') NOT NULL ORDER BY number"
    return str(
        book.ledger.run(
            f"SELECT json_extract(details, '$.reason') FROM audit WHERE order_id = ? AND {asked}", order_id
        )[0][0]
    )


def _before_cancelling(book: Register, order_id: str) -> State:
    events = "SELECT event FROM audit WHERE order_id = ? AND event IN ('sent', 'accepted', 'unknown') ORDER BY number"
    return State(book.ledger.run(events, order_id)[-1][0])


def _message(row: sqlite3.Row) -> Message:
    return Message(row["id"], row["order_id"], bool(row["cancel"]), row["body"], row["address"])
