"""The ledger's orders, and the steps that change one. Each step commits with its message and its audit event."""

import hashlib
import json
import sqlite3
import time
from dataclasses import asdict, dataclass

from pydantic import TypeAdapter

from ihcreq.cases import loose_key
from ihcreq.errors import IhcreqError
from ihcreq.orders.ledger import Ledger
from ihcreq.orders.outputs.interface import Output
from ihcreq.orders.policy import Policy
from ihcreq.orders.records import UNSENT, Draft, Finding, Objection, Order, State

_FINDING = TypeAdapter(Finding)


@dataclass(frozen=True)
class Register:
    """Whatever changes an order must be called within a transaction."""

    ledger: Ledger
    policy: Policy
    output: Output | None = None

    def orders(self) -> list[Order]:
        return self._where("1")

    def order(self, order_id: str) -> Order:
        if found := self._where("id = ?", order_id.upper()):
            return found[0]
        raise IhcreqError(f"There is no order {order_id}. Take its number from the list of orders.")

    def counts(self) -> dict[str, int]:
        return {row[0]: row[1] for row in self.ledger.run("SELECT state, count(*) FROM orders GROUP BY state")}

    def of_case(self, case_key: str) -> list[Order]:
        return self._where("case_key = ?", case_key)

    def of_slide(self, slide: str) -> list[Order]:
        return self._where("json_extract(finding, '$.identity.slide') = ?", slide)

    def pending(self) -> list[Order]:
        """Those that wait for a person or are on their way."""
        settled = self._where("doubt != overruled AND state IN ('sent', 'accepted')")
        states = (*UNSENT, State.SENDING, State.UNKNOWN, State.CANCELLING)
        return [order for order in settled if order.contradicted] + self._where("state IN (?, ?, ?, ?, ?, ?)", *states)

    def contradicted(self) -> list[Order]:
        return [order for order in self._where("doubt != overruled") if order.contradicted]

    def unsettled(self) -> list[str]:
        """The cases of which something has changed, and those whose orders wait for the clock."""
        waiting = "SELECT case_key FROM orders WHERE state = 'queued' AND released_at IS NULL"
        return [row[0] for row in self.ledger.run(f"SELECT case_key FROM unsettled UNION {waiting}")]

    def let_out_since(self, moment: float) -> int:
        return int(self.ledger.run("SELECT count(*) FROM orders WHERE released_at > ?", moment)[0][0])

    def stopped(self) -> str | None:
        """Who stopped ordering, and why."""
        why: str | None = self.ledger.note("stopped")
        return why

    def create(self, finding: Finding, state: State, reason: str, slide_id: int | None) -> Order:
        panel = self.policy.panel.code
        key = (*finding.identity.block_key, loose_key(panel))
        earlier = len(self._where("(case_key, block_key, panel_key) = (?, ?, ?)", *key))
        # The same block has the same number even in a new ledger, so a receiver can tell a repeat.
        seed = json.dumps((*key, earlier) if earlier else key)
        order_id = "PT" + hashlib.sha256(seed.encode()).hexdigest()[:14].upper()
        row = order_id, *key, panel, json.dumps(asdict(finding)), state, reason, time.time()
        self.ledger.run("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, '', '', 0)", *row)
        self.ledger.record("proposed", slide_id, order_id, state=state, reason=reason, mode=self.policy.mode)
        return self.order(order_id)

    def move(self, order_id: str, state: State, reason: str, **details: object) -> None:
        self.change(order_id, state=state, reason=reason)
        self.ledger.record(state, None, order_id, reason=reason, **details)
        self.ledger.unsettle(self.ledger.run("SELECT case_key FROM orders WHERE id = ?", order_id)[0][0])

    def change(self, order_id: str, **columns: object) -> None:
        settings = ", ".join(f"{column} = ?" for column in columns)
        self.ledger.run(f"UPDATE orders SET {settings} WHERE id = ?", *columns.values(), order_id)

    def follow(self, order: Order, finding: Finding, slide_id: int | None) -> None:
        """Rest an order that has not gone out on another finding of its block."""
        self.change(order.id, finding=json.dumps(asdict(finding)))
        self.ledger.record("level_changed", slide_id, order.id, level=finding.identity.level)
        if order.state == State.QUEUED and order.released_at:
            self.close_messages(order.id)
            self.compose(order.id, cancel=False)

    def let_out(self, order_id: str, by: str | None) -> None:
        self.change(order_id, released_at=time.time(), released_by=by)
        self.move(order_id, State.QUEUED, "", by=by)
        self.compose(order_id, cancel=False)

    def hold_back(self, order_id: str, state: State, reason: str) -> None:
        """Undo `let_out`."""
        self.close_messages(order_id)
        self.change(order_id, released_at=None, released_by=None, overruled="")
        self.move(order_id, state, reason)

    def supersede(self, order: Order, reason: str) -> None:
        """Free its block. The order has never gone out, or is cancelled."""
        self.close_messages(order.id)
        state, reason = (order.state, order.reason) if order.state == State.CANCELLED else (State.SUPPRESSED, reason)
        self.change(order.id, state=state, reason=reason, released_at=None, doubt="", overruled="", superseded=True)
        self.ledger.record("withdrawn", None, order.id, reason=reason)

    def heed(self, order: Order, objection: Objection | None) -> bool:
        """Act on what the records say of an order that has not gone out. Returns whether they let it go."""
        if order.state not in UNSENT:
            return False
        if objection and objection.lapses and order.state != State.QUEUED:
            objection = Objection(objection.reason, True)
        doubt = objection.reason if objection and not objection.final else ""
        if doubt != order.doubt:
            self.change(order.id, doubt=doubt)
        if not objection or (objection.for_a_person and doubt == order.overruled):
            return True
        if objection.final:
            self.hold_back(order.id, State.SUPPRESSED, objection.reason)
        elif objection.for_a_person and order.state == State.QUEUED:
            self.hold_back(order.id, State.AWAITING, "it was held for a person.")
            self.ledger.record("doubted", None, order.id, reason=doubt)
        return False

    def compose(self, order_id: str, cancel: bool) -> None:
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

    def close_messages(self, order_id: str) -> None:
        self.ledger.run("UPDATE messages SET state = 'closed' WHERE order_id = ?", order_id)

    def _where(self, condition: str, *values: object) -> list[Order]:
        rows = self.ledger.run(f"SELECT * FROM orders WHERE {condition} ORDER BY rowid", *values)
        return list(map(_order, rows))


def _order(row: sqlite3.Row) -> Order:
    plain = ("id", "panel", "reason", "created_at", "released_by", "released_at", "doubt", "overruled")
    return Order(
        finding=_FINDING.validate_json(row["finding"]),
        state=State(row["state"]),
        superseded=bool(row["superseded"]),
        **{column: row[column] for column in plain},
    )
