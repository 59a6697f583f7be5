"""Orders, and all that a model or a person can do to one. Each change commits with its message and its audit event."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from ihcreq.errors import IhcreqError
from ihcreq.orders.ledger import Ledger
from ihcreq.orders.outputs.interface import Output
from ihcreq.orders.policy import Policy, Tally
from ihcreq.orders.records import Draft, Finding, Identity, Objection, Order, State, loose_key

Check = Callable[[Identity], Objection | None]
"""Asks the laboratory's current records whether a slide's block may be stained."""

_NOT_OUT = (State.AWAITING, State.QUEUED, State.REFUSED)
_OUT = (State.SENT, State.ACCEPTED, State.UNKNOWN)


@dataclass(frozen=True)
class OrderBook:
    ledger: Ledger
    policy: Policy
    output: Output | None = None

    def orders(self) -> list[Order]:
        return [_order(row) for row in self.ledger.run("SELECT * FROM orders ORDER BY rowid")]

    def order(self, order_id: str) -> Order:
        if rows := self.ledger.run("SELECT * FROM orders WHERE id = ?", order_id.upper()):
            return _order(rows[0])
        raise IhcreqError(f"There is no order {order_id}. Take its number from the list of orders.")

    def propose(self, finding: Finding, check: Check, slide_id: int | None = None) -> Order:
        """The block's one order for the panel: a new one, or the one it already has."""
        panel, now = self.policy.panel.code, time.time()
        key = (*finding.identity.block_key, loose_key(panel))
        # The same block has the same number even in a new ledger, so a receiver can tell a repeat.
        order_id = "PT" + hashlib.sha256(json.dumps(key).encode()).hexdigest()[:14].upper()
        with self.ledger.transaction():
            if self.ledger.run("SELECT 1 FROM orders WHERE (case_key, block_key, panel_key) = (?, ?, ?)", *key):
                self._again(self.order(order_id), finding, slide_id)
                return self.order(order_id)
            state, reason = self.policy.first_state(finding, self._tally(key[0], now), now)
            if (objection := check(finding.identity)) and objection.final:
                state, reason = State.SUPPRESSED, objection.reason
            row = order_id, *key, panel, json.dumps(asdict(finding)), state, reason, now
            self.ledger.run("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", *row)
            self.ledger.record("proposed", slide_id, order_id, state=state, reason=reason, mode=self.policy.mode)
            if state == State.QUEUED:
                self._let_out(order_id, None)
            return self.order(order_id)

    def why_not_release(self, order: Order) -> str | None:
        if order.state == State.SHADOW:
            return "it was recorded in shadow mode, and those are never sent. Order it in the laboratory's system."
        if order.state not in (State.AWAITING, State.REFUSED):
            return f"it is {order.state}, not awaiting approval."
        if self.policy.mode == "shadow":
            return "the site is in shadow mode, which sends nothing."
        return "ordering is stopped. Resume it first." if self.stopped() else None

    def release(self, order_id: str, by: str, check: Check) -> None:
        """A person's word stands above the limits, but not above the laboratory's records."""
        with self.ledger.transaction():
            order, by = self.order(order_id), _named(by)
            if why := self.why_not_release(order):
                raise IhcreqError(f"{order.id} cannot be released: {why}")
            objection = check(order.finding.identity)
            if not objection:
                self._let_out(order.id, by)
            elif objection.final:
                self.move(order.id, State.SUPPRESSED, objection.reason, by=by)
        if objection:
            raise IhcreqError(f"{order.id} cannot be released: {objection.reason}")

    def why_not_cancel(self, order: Order) -> str | None:
        if order.state in _NOT_OUT:
            return None
        if order.state == State.SENDING:
            return "it is being sent. Try again in a moment."
        if order.state not in _OUT:
            return f"it is {order.state}."
        if self.policy.mode == "shadow" or not self.output:
            return "shadow mode sends nothing. Cancel it in the laboratory's system, or in approve mode."
        if (address := self._last_message(order.id, cancel=False)["address"]) != self.output.address:
            return f"it went to {address}, which is no longer the output. Cancel it there."
        return None

    def cancel(self, order_id: str, by: str, reason: str) -> None:
        """The block is not ordered again."""
        with self.ledger.transaction():
            order, by = self.order(order_id), _named(by)
            if why := self.why_not_cancel(order) or (None if reason.strip() else "give a reason."):
                raise IhcreqError(f"{order.id} cannot be cancelled: {why}")
            self.close_messages(order.id)
            self.move(order.id, State.CANCELLING if order.state in _OUT else State.CANCELLED, reason.strip(), by=by)
            if order.state in _OUT:
                self._compose(order.id, cancel=True)

    def resolve(self, order_id: str, by: str, arrived: bool) -> None:
        """Say whether a message with no reply reached the laboratory's system. If not, it is sent again."""
        with self.ledger.transaction():
            order, by = self.order(order_id), _named(by)
            if order.state not in (State.UNKNOWN, State.CANCELLING):
                raise IhcreqError(f"{order.id} is {order.state}: there is no doubt to resolve.")
            message = self._last_message(order.id, cancel=order.state == State.CANCELLING)
            if message["state"] == "sending":
                raise IhcreqError(f"{order.id} is being sent. Try again in a moment.")
            self.ledger.run(
                "UPDATE messages SET state = ? WHERE id = ?", "closed" if arrived else "ready", message["id"]
            )
            done, again = (State.CANCELLED, State.CANCELLING) if message["cancel"] else (State.ACCEPTED, State.QUEUED)
            found = f"{by} found that the message {'arrived' if arrived else 'did not arrive'}."
            self.move(order.id, done if arrived else again, found, by=by)

    def stopped(self) -> str | None:
        """Who stopped ordering, and why."""
        why: str | None = self.ledger.note("stopped")
        return why

    def stop(self, by: str, reason: str) -> None:
        """No order starts on its way once this returns. Cancellations still do."""
        with self.ledger.transaction():
            self.ledger.set_note("stopped", f"{_named(by)}: {reason}")
            self.ledger.record("stopped", by=by, reason=reason)

    def resume(self, by: str) -> None:
        with self.ledger.transaction():
            self.ledger.set_note("stopped", None)
            self.ledger.record("resumed", by=_named(by))

    def move(self, order_id: str, state: State, reason: str, **details: object) -> None:
        """Within a transaction."""
        self.ledger.run("UPDATE orders SET state = ?, reason = ? WHERE id = ?", state, reason, order_id)
        self.ledger.record(state, None, order_id, reason=reason, **details)

    def close_messages(self, order_id: str) -> None:
        self.ledger.run("UPDATE messages SET state = 'closed' WHERE order_id = ?", order_id)

    def _again(self, order: Order, finding: Finding, slide_id: int | None) -> None:
        """Until a person approves it or it is first sent, an order follows the level with the highest score."""
        old, new = order.finding.identity, finding.identity
        tried = self.ledger.run("SELECT 1 FROM messages WHERE order_id = ? AND attempts", order.id)
        is_open = order.state in (State.SHADOW, State.AWAITING, State.QUEUED) and not (tried or order.released_by)
        same = (old.patient, old.case, old.block) == (new.patient, new.case, new.block)
        better = is_open and same and finding.score > order.finding.score
        self.ledger.record("level_changed" if better else "requested_again", slide_id, order.id, level=new.level)
        if better:
            self.ledger.run("UPDATE orders SET finding = ? WHERE id = ?", json.dumps(asdict(finding)), order.id)
            if order.state == State.QUEUED:
                self.close_messages(order.id)
                self._compose(order.id, cancel=False)

    def _let_out(self, order_id: str, by: str | None) -> None:
        self.ledger.run("UPDATE orders SET released_at = ?, released_by = ? WHERE id = ?", time.time(), by, order_id)
        self.move(order_id, State.QUEUED, "", by=by)
        self._compose(order_id, cancel=False)

    def _compose(self, order_id: str, cancel: bool) -> None:
        order, panel = self.order(order_id), self.policy.panel
        if not self.output:
            raise IhcreqError(f"{self.policy.mode} mode needs an output. Configure one.")
        earlier = len(self.ledger.run("SELECT 1 FROM messages WHERE order_id = ?", order_id))
        name = panel.name if panel.code == order.panel else order.panel
        draft = Draft(f"{order_id}-{earlier + 1}", order, name, panel.coding_system or "", time.time(), cancel)
        body, address = self.output.compose(draft), self.output.address
        row = draft.id, order_id, cancel, body, address
        self.ledger.run("INSERT INTO messages (id, order_id, cancel, body, address) VALUES (?, ?, ?, ?, ?)", *row)
        self.ledger.record("message", None, order_id, id=draft.id, address=address, body=body.decode())

    def _last_message(self, order_id: str, cancel: bool) -> sqlite3.Row:
        latest = "SELECT * FROM messages WHERE order_id = ? AND cancel = ? ORDER BY rowid DESC"
        return self.ledger.run(latest, order_id, cancel)[0]

    def _tally(self, case_key: str, now: float) -> Tally:
        counts = "SELECT total(case_key = ?), total(released_at > ?) FROM orders WHERE released_at IS NOT NULL"
        in_case, in_day = self.ledger.run(counts, case_key, now - 86400)[0]
        return Tally(int(in_case), int(in_day), bool(self.stopped()))


def _order(row: sqlite3.Row) -> Order:
    stored = json.loads(row["finding"])
    finding = Finding(**stored | {"identity": Identity(**stored["identity"])})
    return Order(
        row["id"], row["panel"], finding, State(row["state"]), row["reason"], row["created_at"], row["released_by"]
    )


def _named(by: str) -> str:
    if not 0 < len(by.strip()) <= 100 or not by.strip().isprintable():
        raise IhcreqError("The audit trail needs the name of the person who does this, in at most 100 characters.")
    return by.strip()
