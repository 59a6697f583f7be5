"""A ledger of format 1 opens whole, and its orders go on from where they were."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ihcreq.orders import Mllp, Reply

ORDERS = {
    "S1": "shadow",
    "S3": "awaiting_approval",
    "S4": "accepted",
    "S5": "cancelled",
    "S9": "suppressed",
    "S11": "accepted",
    "S12": "refused",
    "S13": "unknown",
    "S14": "queued",
}


def tables(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        rows = {
            name: db.execute(f"SELECT * FROM {name}").fetchall() for name in ("orders", "slides", "messages", "audit")
        }
    return rows | {"orders": [row[:11] for row in rows["orders"]], "slides": [row[:12] for row in rows["slides"]]}


def test_it_opens_whole_and_goes_on(lab, monkeypatch):
    with closing(sqlite3.connect(ledger := lab.folder / "ledger.sqlite")) as db:
        db.executescript(Path(__file__).with_name("ledger-format-1.sql").read_text())
    before, heard = tables(ledger), []
    assert (lab.orders(), tables(ledger)) == (ORDERS, before)
    assert len(lab.desk.trail()) == len(before["audit"]) > 50

    lab.set('kind = "drop", folder = "outbox"', 'kind = "mllp", host = "lis.example.org", port = 2575')
    lab.set("panel.code", "limits.max_age_hours = inf\nwatch.level_wait_minutes = 0\npanel.code")
    monkeypatch.setattr(Mllp, "send", lambda _, message: heard.append(message) or Reply("accepted"))
    for number in (1, 2, 3, 4, 5, 9, 12, 13, 14):
        lab.scan(f"S{number}")
    lab.scan("S6", 0.1), lab.scan("S7", None), lab.scan("S10", stain="CK5"), lab.list("S9b", case="CS9", stain="PIN4")
    lab.scan("label", barcode="S11", listed=False), lab.list("S11")
    assert (lab.once(), lab.judged) == ("", ["S2"])
    assert lab.orders() == ORDERS | {"S2": "shadow", "S14": "accepted"}
    assert [message.order_id for message in heard] == [before["messages"][-1][1]]
    lab.release()
    assert [lab.orders()[slide] for slide in ("S3", "S12")] == ["accepted"] * 2
