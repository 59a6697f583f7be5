"""All that a model or a person can do to an order."""

import sqlite3
from collections.abc import Callable

from ihcreq.cases import loose_key
from ihcreq.errors import IhcreqError
from ihcreq.orders.dispatch import Problem, dispatch
from ihcreq.orders.reconcile import CaseFacts, allot, place, reconcile_case, revise
from ihcreq.orders.records import OUT, UNSENT, Check, Finding, Order, State
from ihcreq.orders.register import Register


class OrderBook(Register):
    def reconcile(self, case: CaseFacts, check: Check) -> None:
        """Make a case's orders follow from all that is now known of it."""
        reconcile_case(self, case, check)

    def propose(self, finding: Finding, check: Check) -> Order:
        """The block's one order for the panel: a new one, or the one it already has. It waits for no other slide."""
        key, panel = finding.identity.block_key, loose_key(self.policy.panel.code)
        with self.ledger.transaction():
            standing = (order for order in self.of_case(key[0]) if not order.superseded)
            order = next(
                (o for o in standing if (o.finding.identity.block_key, loose_key(o.panel)) == (key, panel)), None
            )
            if order:
                revise(self, order, {order.finding: None, finding: None}, check)
            order = order or place(self, {finding: None}, check)
            allot(self, CaseFacts(key[0], {}))
            return self.order(order.id)

    def dispatch(self, check: Check, due: Callable[[Order], bool] = lambda _: True, wait_s: float = 0) -> list[Problem]:
        return dispatch(self, check, due, wait_s)

    def why_not_release(self, order: Order) -> str | None:
        if order.state == State.SHADOW:
            return "it was recorded in shadow mode, and those are never sent. Order it in the laboratory's system."
        if order.state not in (State.AWAITING, State.REFUSED) and not order.waits_for_case:
            return f"it is {order.state}, not awaiting approval."
        if self.policy.mode == "shadow":
            return "the site is in shadow mode, which sends nothing."
        return "ordering is stopped. Resume it first." if self.stopped() else None

    def release(self, order_id: str, by: str, check: Check, result: str | None = None) -> None:
        """A person's word stands above the limits and a doubt that was shown, but not above the records.

        `result` is the evidence that the person looked at.
        """
        with self.ledger.transaction():
            order, by = self.order(order_id), _named(by)
            if why := self.why_not_release(order):
                raise IhcreqError(f"{order.id} cannot be released: {why}")
            if result not in (None, order.finding.result):
                raise IhcreqError(
                    f"{order.id} cannot be released: it now rests on {order.finding.result}. Look at that."
                )
            objection = check(order.finding.identity)
            if objection and objection.for_a_person and objection.reason == order.doubt:
                self._overrule(order, by)
            if self.heed(self.order(order.id), objection):
                self.let_out(order.id, by)
                return
        assert objection
        again = " Release it again if it should go all the same." if objection.for_a_person else ""
        raise IhcreqError(f"{order.id} cannot be released: {objection.reason}{again}")

    def why_not_cancel(self, order: Order) -> str | None:
        if order.state in UNSENT:
            return None
        if order.state == State.SENDING:
            return "it is being sent. Try again in a moment."
        if order.state not in OUT:
            return f"it is {order.state}."
        if self.policy.mode == "shadow" or not self.output:
            return "shadow mode sends nothing. Cancel it in the laboratory's system, or in approve mode."
        if (address := self._last_message(order.id, cancel=False)["address"]) != self.output.address:
            return f"it went to {address}, which is no longer the output. Cancel it there."
        return None

    def cancel(self, order_id: str, by: str, reason: str) -> None:
        """The block is not ordered again, unless the order proves to be another patient's or another slide's."""
        with self.ledger.transaction():
            order, by = self.order(order_id), _named(by)
            if why := self.why_not_cancel(order) or (None if reason.strip() else "give a reason."):
                raise IhcreqError(f"{order.id} cannot be cancelled: {why}")
            self.close_messages(order.id)
            self.move(order.id, State.CANCELLING if order.state in OUT else State.CANCELLED, reason.strip(), by=by)
            if order.state in OUT:
                self.compose(order.id, cancel=True)

    def resolve(self, order_id: str, by: str, arrived: bool) -> None:
        """Say whether a message with no reply reached the laboratory's system. If not, it is sent again.

        Of an order that a correction has contradicted, `arrived` says that it is to stand.
        """
        with self.ledger.transaction():
            order, by = self.order(order_id), _named(by)
            if order.contradicted and arrived and order.state != State.UNKNOWN:
                self._overrule(order, by)
                return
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

    def stop(self, by: str, reason: str) -> None:
        """No order starts on its way once this returns. Cancellations still do."""
        with self.ledger.transaction():
            self.ledger.set_note("stopped", f"{_named(by)}: {reason}")
            self.ledger.record("stopped", by=by, reason=reason)

    def resume(self, by: str) -> None:
        with self.ledger.transaction():
            self.ledger.set_note("stopped", None)
            self.ledger.record("resumed", by=_named(by))

    def _overrule(self, order: Order, by: str) -> None:
        self.change(order.id, overruled=order.doubt)
        self.ledger.record("overruled", None, order.id, reason=order.doubt, by=by)

    def _last_message(self, order_id: str, cancel: bool) -> sqlite3.Row:
        latest = "SELECT * FROM messages WHERE order_id = ? AND cancel = ? ORDER BY rowid DESC"
        return self.ledger.run(latest, order_id, cancel)[0]


def _named(by: str) -> str:
    if not 0 < len(by.strip()) <= 100 or not by.strip().isprintable():
        raise IhcreqError("The audit trail needs the name of the person who does this, in at most 100 characters.")
    return by.strip()
