"""`pathtool ihc status`: where every slide is, and what needs a person."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from ihcreq.orders.intake import Intake
from ihcreq.orders.records import State, iso_time
from pathtool.site.desk import open_book
from pathtool.site.settings import read_site

_IN_TROUBLE = (State.UNKNOWN, State.REFUSED, State.CANCELLING)
_DAY_S = 86400


def site_status(site_toml: Path) -> dict[str, Any]:
    site, now = read_site(site_toml), time.time()
    with open_book(site) as book:
        scans, orders, stopped = Intake(book.ledger).scans(), book.orders(), book.stopped()
        heartbeat, alarms = book.ledger.note("heartbeat"), book.ledger.note("alarms") or []
    if heartbeat is None:
        alarms.append("No watcher has made a pass yet.")
    elif now - heartbeat > 3 * site.watch.poll_seconds + site.watch.slide_timeout_seconds:
        alarms.append(f"No watcher has been heard from since {iso_time(heartbeat)}.")
    alarms += [f"Order {order.id} is {order.state}: {order.reason}" for order in orders if order.state in _IN_TROUBLE]
    alarms += [s.reason for s in scans if s.state == "failed" and now - s.changed_at < _DAY_S]
    return {
        "mode": site.mode,
        "stopped": stopped,
        "last_heard": iso_time(heartbeat) if heartbeat else None,
        "alarms": list(dict.fromkeys(alarms)),
        "slide_counts": dict(Counter(scan.state for scan in scans)),
        "order_counts": dict(Counter(str(order.state) for order in orders)),
        "slides": [
            {"scanner": s.scanner, "path": s.path, "state": s.state, "reason": s.reason, "seen_at": iso_time(s.seen_at)}
            | {key: s.facts.get(key) for key in ("sha256", "identity", "identity_source", "score", "result")}
            for s in scans
        ],
    }
