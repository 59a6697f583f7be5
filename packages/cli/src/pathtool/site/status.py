"""`pathtool ihc status`: where every slide is, and what needs a person."""

import time

from ihcreq.orders import Intake, Mode, Order, State, iso_time
from pathtool.files import StrPath
from pathtool.records import Record
from pathtool.site.desk import open_book
from pathtool.site.settings import read_site
from pathtool.site.shown import ShownCase, ShownScan, open_cases, shown_scans

_IN_TROUBLE = (State.UNKNOWN, State.REFUSED, State.CANCELLING)
_DAY_S = 86400


class Counts(Record):
    mode: Mode
    stopped: str | None
    slide_counts: dict[str, int]
    order_counts: dict[str, int]


class Status(Counts):
    last_heard: str | None
    alarms: list[str]
    cases: list[ShownCase]
    slides: list[ShownScan]


def site_counts(site_toml: StrPath) -> Counts:
    """Quick, however old the ledger is."""
    site = read_site(site_toml)
    with open_book(site) as book:
        slides = Intake(book.ledger).counts()
        return Counts(mode=site.mode, stopped=book.stopped(), slide_counts=slides, order_counts=book.counts())


def site_status(site_toml: StrPath) -> Status:
    site, now = read_site(site_toml), time.time()
    with open_book(site) as book:
        scans, orders, cases = shown_scans(book, site), book.pending(), open_cases(book)
        failed = Intake(book.ledger).in_state("failed")
        heartbeat, alarms = book.ledger.note("heartbeat"), book.ledger.note("alarms") or []
    if heartbeat is None:
        alarms.append("No watcher has made a pass yet.")
    elif now - heartbeat > 3 * site.watch.poll_seconds + site.watch.slide_timeout_seconds:
        alarms.append(f"No watcher has been heard from since {iso_time(heartbeat)}.")
    alarms += [f"Order {order.id} is {order.state}: {order.reason}" for order in orders if order.state in _IN_TROUBLE]
    alarms += [contradiction(order) for order in orders if order.contradicted]
    alarms += [s.reason for s in failed if now - s.changed_at < _DAY_S]
    return Status(
        **dict(site_counts(site_toml)),
        last_heard=iso_time(heartbeat) if heartbeat else None,
        alarms=list(dict.fromkeys(alarms)),
        cases=cases,
        slides=scans,
    )


def contradiction(order: Order) -> str:
    who = order.finding.identity
    return (
        f"Order {order.id} has gone out for patient {who.patient}, case {who.case}, block {who.block}, but "
        f"{order.doubt} Cancel it; or, if it is to stand, resolve it with --arrived."
    )
