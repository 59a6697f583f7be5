"""The ledger's account of every file that a scanner's folder has held."""

import json
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ihcreq.orders.ledger import Ledger
from ihcreq.orders.records import Mode

DECIDED = ("request", "no_request", "not_assessed")
UNFINISHED = ("waiting", "held", "failed")
"""The other states are `out_of_scope`, `duplicate`, `replaced` and `vanished`."""


@dataclass(frozen=True)
class Scan:
    """One version of one file."""

    id: int
    scanner: str
    path: str
    signature: str
    """Changes whenever the file does."""
    size: int
    mode: Mode
    """The site's, when the file arrived."""
    seen_at: float
    changed_at: float
    state: str
    reason: str
    attempts: int
    sha256: str | None
    facts: dict[str, Any]


@dataclass(frozen=True)
class Intake:
    ledger: Ledger

    def scans(self) -> list[Scan]:
        return self._where("1")

    def scan(self, scan_id: int) -> Scan:
        return self._where("id = ?", scan_id)[0]

    def unfinished(self) -> list[Scan]:
        return self._where("state IN (?, ?, ?)", *UNFINISHED)

    def with_content(self, sha256: str) -> list[Scan]:
        return self._where("sha256 = ?", sha256)

    def knows(self, scanner: str) -> bool:
        return bool(self.ledger.run("SELECT 1 FROM slides WHERE scanner = ? LIMIT 1", scanner))

    def see(self, scanner: str, files: Mapping[str, tuple[str, int]], mode: Mode) -> None:
        """Note each file's signature and size."""
        now = time.time()
        with self.ledger.transaction():
            known = "SELECT path, signature, state, id FROM slides WHERE scanner = ? ORDER BY id"
            latest = {row["path"]: row for row in self.ledger.run(known, scanner)}
            for path, (signature, size) in files.items():
                row = latest.get(path)
                if row and row["signature"] == signature and row["state"] != "vanished":
                    continue
                old = self.scan(row["id"]) if row else None
                if old and old.state == "waiting":
                    change = "UPDATE slides SET signature = ?, size = ?, changed_at = ?, attempts = 0 WHERE id = ?"
                    self.ledger.run(change, signature, size, now, old.id)
                    continue
                unjudged = old is not None and old.state in ("held", "failed", "vanished")
                if old and unjudged:
                    self.close(old, "replaced", f"the file changed. It was {old.state}: {old.reason}")
                # Touching a file that has waited since shadow mode does not make it new.
                arrived_in = old.mode if old and old.size == size and old.state not in DECIDED else mode
                new = "INSERT INTO slides (scanner, path, signature, size, mode, seen_at, changed_at)"
                values = scanner, path, signature, size, arrived_in, now, now
                scan_id = self.ledger.run(f"{new} VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id", *values)[0][0]
                self.ledger.record("seen", scan_id, scanner=scanner, path=path, mode=arrived_in)

    def attempt(self, scan: Scan) -> None:
        """Counted beforehand, so that a file which kills the process is not tried for ever."""
        self.ledger.run("UPDATE slides SET attempts = attempts + 1 WHERE id = ?", scan.id)

    def close(self, scan: Scan, state: str, reason: str = "", facts: Mapping[str, Any] | None = None) -> bool:
        """Give a scan its state. False, and nothing is done, if it has changed since it was read."""
        with self.ledger.transaction():
            now = self.scan(scan.id)
            if (now.signature, now.state) != (scan.signature, scan.state):
                return False
            known = {**now.facts, **(facts or {})}
            values = state, reason, known.get("sha256"), json.dumps(known), now.attempts * (state == "failed"), scan.id
            change = "UPDATE slides SET state = ?, reason = ?, sha256 = ?, facts = ?, attempts = ? WHERE id = ?"
            self.ledger.run(change, *values)
            if (state, reason) != (now.state, now.reason):
                self.ledger.record(state, scan.id, reason=reason, **(facts or {}))
        return True

    def _where(self, condition: str, *values: object) -> list[Scan]:
        return [_scan(row) for row in self.ledger.run(f"SELECT * FROM slides WHERE {condition} ORDER BY id", *values)]


def _scan(row: sqlite3.Row) -> Scan:
    return Scan(**dict(row) | {"facts": json.loads(row["facts"])})
