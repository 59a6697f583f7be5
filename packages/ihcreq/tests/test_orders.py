"""The ledger, the policy and sending, against an output that replies as it is told."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ihcreq.errors import IhcreqError
from ihcreq.orders.book import OrderBook
from ihcreq.orders.dispatch import dispatch
from ihcreq.orders.ledger import Ledger
from ihcreq.orders.outputs.oml import Hl7Output
from ihcreq.orders.policy import Limits, Panel, Policy
from ihcreq.orders.records import Finding, Identity, Objection, Reply


class Killed(BaseException):
    pass


class Scripted(Hl7Output):
    provider: str = "P"
    where: str = "here"
    replies: list
    got: list

    @property
    def address(self):
        return self.where

    def send(self, message):
        outcome = self.replies.pop(0) if self.replies else "accepted"
        if outcome != "not_delivered":
            self.got.append(message)
        if outcome == "killed":
            raise Killed
        return Reply(outcome, "so it said.", b"reply")


def allowed(_):
    return None


def finding(case="C1", block="A1", level="1", score=0.8, **more):
    who = Identity(f"{case}-{block}-{level}", f"patient of {case}", case, block, level, "H&E")
    return replace(Finding(who, score, 0.5, "ab" * 32, time.time()), **more)


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.sqlite") as opened:
        yield opened


def book_of(ledger, mode="automatic", replies=(), panel="PIN4", limits=None, **output):
    policy = Policy(mode=mode, panel=Panel(code=panel), limits=limits or Limits())
    return OrderBook(ledger, policy, Scripted(replies=list(replies), got=[], **output))


def states(book):
    return [order.state for order in book.orders()]


def send(book, times=1, check=allowed):
    for _ in range(times):
        dispatch(book, check)
    return states(book)


def test_a_block_has_one_order_for_a_panel_however_it_is_spelled_or_scored(ledger):
    book = book_of(ledger)
    first = book.propose(finding("S27-1", "A1"), allowed)
    send(book)
    for again in (finding("S27-1", "A1", "2", 0.99), finding("s27 001", "a-01", model_sha256="new")):
        assert book.propose(again, allowed).id == first.id
    assert (send(book), len(book.output.got), book.order(first.id).finding) == (["accepted"], 1, first.finding)
    assert book.propose(finding("S2-71", "A1"), allowed).id != first.id
    assert book_of(ledger, panel="ERG").propose(finding("S27-1", "A1"), allowed).id != first.id


@pytest.mark.parametrize("mode", ["shadow", "approve", "automatic"])
def test_an_unsent_order_follows_the_strongest_level(ledger, mode):
    book = book_of(ledger, mode)
    for level, score in (("1", 0.6), ("2", 0.9), ("3", 0.7)):
        order = book.propose(finding(level=level, score=score), allowed)
    stranger = finding(level="4", score=0.99)
    book.propose(replace(stranger, identity=replace(stranger.identity, patient="another")), allowed)
    send(book)
    assert book.order(order.id).finding.identity.level == "2"
    assert [b"at level 2 " in message.body for message in book.output.got] == [True] * (mode == "automatic")


def test_going_live_releases_nothing(ledger):
    shadowed = book_of(ledger, "shadow").propose(finding("C1"), allowed)
    book_of(ledger, "approve").propose(finding("C2"), allowed)
    live = book_of(ledger)
    live.propose(finding("C1", score=0.99), allowed)
    live.propose(finding("C3", first_seen_in="shadow"), allowed)
    live.propose(finding("C4", first_seen_in="approve"), allowed)
    assert send(live) == ["shadow", "awaiting_approval"] * 2
    with pytest.raises(IhcreqError, match="shadow mode"):
        live.release(shadowed.id, "Ann", allowed)
    assert live.output.got == []


@pytest.mark.parametrize("change", [{"mode": "shadow"}, {"mode": "approve"}, {"where": "elsewhere"}])
def test_a_queued_order_waits_for_a_person_if_the_settings_change(ledger, change):
    book_of(ledger).propose(finding(), allowed)
    changed = book_of(ledger, **change)
    assert (send(changed), send(book_of(ledger)), changed.output.got) == (["awaiting_approval"],) * 2 + ([],)


def test_limits_hand_an_order_to_a_person(ledger):
    book = book_of(ledger, limits=Limits(per_case=2, per_day=3))
    old = book.propose(finding("C0", scanned_at=time.time() - 73 * 3600), allowed)
    orders = [book.propose(finding(*key), allowed) for key in ("1A", "1B", "1C", "2A", "3A")]
    assert [order.state for order in orders] == ["queued", "queued", "awaiting_approval", "queued", "awaiting_approval"]
    assert ("hours old" in old.reason, "case" in orders[2].reason, "24 hours" in orders[4].reason) == (True,) * 3
    book.release(orders[2].id, "Ann", allowed)
    assert send(book).count("accepted") == 4
    ledger.run("UPDATE orders SET released_at = released_at - 86401")
    assert book.propose(finding("4"), allowed).state == "queued"


def test_the_stop_switch_holds_orders_and_lets_cancellations_go(ledger):
    book = book_of(ledger)
    sent = book.propose(finding("C1"), allowed)
    send(book)
    book.propose(finding("C2"), allowed)
    book.stop("Ann", "new stainer")
    meanwhile = book.propose(finding("C3"), allowed)
    book.cancel(sent.id, "Ann", "benign")
    assert send(book) == ["cancelled", "queued", "awaiting_approval"]
    assert b"\rORC|CA|" in book.output.got[-1].body
    with pytest.raises(IhcreqError, match="stopped"):
        book.release(meanwhile.id, "Ann", allowed)
    book.resume("Ann")
    book.propose(finding("C1", level="2"), allowed)
    assert send(book) == ["cancelled", "accepted", "awaiting_approval"]


def test_the_records_are_asked_again_just_before_sending(ledger):
    book = book_of(ledger)
    book.propose(finding(), allowed)
    assert send(book, check=lambda _: Objection("the export is stale.", False)) == ["queued"]
    assert send(book, check=lambda _: Objection("already ordered.", True)) == ["suppressed"]
    assert (send(book), book.output.got) == (["suppressed"], [])


@pytest.mark.parametrize(
    ("replies", "deduplicates", "state", "copies"),
    [
        (["not_delivered", "not_delivered"], False, "accepted", 1),
        (["refused"], True, "refused", 1),
        (["sent"], True, "sent", 1),
        (["unknown"], False, "unknown", 1),
        (["unknown", "not_delivered"], True, "accepted", 2),
        (["unknown", "refused"], True, "unknown", 2),
        (["unknown", *["not_delivered"] * 9], True, "unknown", 1),
    ],
)
def test_replies(ledger, replies, deduplicates, state, copies):
    book = book_of(ledger, replies=replies, deduplicates=deduplicates)
    book.propose(finding(), allowed)
    assert (send(book, 5), len(book.output.got), len(set(book.output.got))) == ([state], copies, 1)


def test_a_failing_receiver_costs_one_order_a_round_and_one_message_blocks_no_other(ledger):
    book = book_of(ledger, replies=["unknown", "accepted", "unknown"], deduplicates=True)
    book.propose(finding("C1"), allowed), book.propose(finding("C2"), allowed)
    assert (send(book), send(book)) == (["unknown", "queued"], ["unknown", "accepted"])


def test_a_crash_while_sending_leaves_doubt_for_a_person(ledger):
    book = book_of(ledger, replies=["killed"])
    order = book.propose(finding(), allowed)
    with pytest.raises(Killed):
        send(book)
    with pytest.raises(IhcreqError, match="being sent"):
        book.cancel(order.id, "Ann", "no")
    with Ledger(ledger.path) as other, other.turn("sending"):
        assert send(book) == ["sending"]  # A sender that is only slow is left alone.
    assert (send(book, 3), len(book.output.got)) == (["unknown"], 1)
    book.resolve(order.id, "Ann", arrived=False)
    assert (send(book), book.output.got[0]) == (["accepted"], book.output.got[1])


def test_a_decision_without_its_message_is_not_committed(ledger, monkeypatch):
    monkeypatch.setattr(Scripted, "compose", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        book_of(ledger).propose(finding(), allowed)
    assert (book_of(ledger).orders(), ledger.trail()) == ([], [])


def test_a_refused_cancellation_leaves_the_order_standing(ledger):
    book = book_of(ledger, replies=["accepted", "refused", "unknown"])
    order = book.propose(finding(), allowed)
    send(book)
    book.cancel(order.id, "Ann", "benign")
    assert (send(book), "cancellation was refused" in book.order(order.id).reason) == (["accepted"], True)
    book.cancel(order.id, "Ann", "benign")
    assert send(book, 2) == ["cancelling"]
    book.resolve(order.id, "Ann", arrived=True)
    assert states(book) == ["cancelled"]


def test_a_receipt_for_a_cancellation_leaves_it_in_doubt(ledger):
    book = book_of(ledger, replies=["accepted", "sent"], deduplicates=True)
    order = book.propose(finding(), allowed)
    send(book)
    book.cancel(order.id, "Ann", "benign")
    assert (send(book, 2), len(book.output.got)) == (["cancelling"], 2)


def test_doubt_about_an_order_outlives_a_refused_cancellation(ledger):
    book = book_of(ledger, replies=["unknown", "refused"])
    order = book.propose(finding(), allowed)
    send(book)
    book.cancel(order.id, "Ann", "benign")
    assert send(book) == ["unknown"]
    book.resolve(order.id, "Ann", arrived=True)
    assert states(book) == ["accepted"]


STEPS = ["accepted", "unknown", "not_delivered", "killed", "propose", "release", "cancel", "stop", "resume"]


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from(["shadow", "approve", "automatic"])), min_size=12))
def test_no_sequence_of_events_sends_an_order_twice(tmp_path_factory, steps):
    arrived = []
    with Ledger(tmp_path_factory.mktemp("ledger") / "l.sqlite") as ledger:
        ledger.run("PRAGMA synchronous = OFF")
        order = book_of(ledger).propose(finding(score=0.5), allowed)
        for number, (step, mode) in enumerate(steps):
            book = book_of(ledger, mode, [step])
            method, *arguments = {
                "propose": (book.propose, finding(level=str(number), score=0.6 + number / 1000), allowed),
                "release": (book.release, order.id, "Ann", allowed),
                "cancel": (book.cancel, order.id, "Ann", "no"),
                "stop": (book.stop, "Ann", "no"),
                "resume": (book.resume, "Ann"),
            }.get(step, (dispatch, book, allowed))
            try:
                method(*arguments)
            except (Killed, IhcreqError) as error:
                assert "ledger" not in str(error)  # noqa: PT017
            assert mode != "shadow" or not book.output.got
            arrived += [message.cancel for message in book.output.got]
    assert arrived in ([], [False], [False, True])


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE audit SET event = 'x'",
        "DELETE FROM audit",
        "REPLACE INTO audit VALUES (1, 0, 'x', NULL, NULL, '{}')",
        "DELETE FROM orders",
        "UPDATE orders SET block_key = 'x'",
        "UPDATE orders SET finding = replace(finding, 'patient of', 'x')",
        "UPDATE orders SET state = 'queued' WHERE state = 'shadow'",
        "UPDATE messages SET body = 'x'",
        "INSERT INTO orders SELECT 'x', case_key, block_key, panel_key, '', '', '', '', 0, 0, '', '', '', 0 "
        "FROM orders LIMIT 1",
        "UPDATE orders SET superseded = 1 WHERE state = 'queued'",
    ],
)
def test_the_database_itself_refuses(ledger, sql):
    book_of(ledger).propose(finding("C1"), allowed)
    book_of(ledger, "shadow").propose(finding("C2"), allowed)
    with closing(sqlite3.connect(ledger.path)) as other, pytest.raises(sqlite3.IntegrityError):
        other.execute(sql)


def test_other_files_are_refused(ledger, tmp_path):
    ledger.run("PRAGMA user_version = 3")
    (tmp_path / "text").write_text("not a database " * 20)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE theirs (x)")
    for name, why in ((ledger.path.name, "newer version"), ("text", "damaged"), ("other", "another program")):
        with pytest.raises(IhcreqError, match=why):
            Ledger(tmp_path / name)


def test_orders_need_no_torch_and_name_their_extra():
    script = """
import sys
sys.modules["hl7"] = None
try: import ihcreq.orders
except ImportError as error: print(error)
del sys.modules["hl7"]
from ihcreq.orders import dispatch, intake
from ihcreq.orders.outputs import fhir, files, mllp
print({"torch", "numpy"} & set(sys.modules))"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert ("ihcreq[orders]" in out, out.endswith("set()\n")) == (True, True)
