"""One SQLite file that any number of processes on one machine may share."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypedDict, cast

from filelock import FileLock, Timeout

from ihcreq.errors import IhcreqError
from ihcreq.orders import schema


class LedgerError(IhcreqError):
    """The ledger cannot be read or written."""


class Event(TypedDict):
    number: int
    at: float
    event: str
    slide_id: int | None
    order_id: str | None
    details: dict[str, object]


class Ledger:
    def __init__(self, path: str | Path) -> None:
        """Open it, bringing an older format up to date, or start one. Use it from one thread."""
        self.path = Path(path).resolve()
        self._locks = self.path.with_name(f"{self.path.name}.locks")
        self._locks.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._db = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        try:
            # A commit must outlast a power cut, or a message could go out again.
            self.run("PRAGMA synchronous = EXTRA")
            self._check_format()
            self.run("PRAGMA foreign_keys = ON")
        except BaseException:
            self.close()
            raise

    def _check_format(self) -> None:
        if not self.run("SELECT 1 FROM sqlite_master"):
            with self.transaction():
                for statement in () if self.run("SELECT 1 FROM sqlite_master") else schema.STATEMENTS:
                    self.run(statement)
        if self.run("PRAGMA application_id")[0][0] != schema.APPLICATION_ID:
            raise LedgerError(f"{self.path}: is another program's database. Give the ledger another path.")
        if self._version() > schema.FORMAT_VERSION:
            raise LedgerError(f"{self.path}: was written by a newer version. Upgrade ihcreq.")
        if self._version() == 1:
            with self.transaction():
                for statement in schema.FROM_VERSION_1 if self._version() == 1 else ():
                    self.run(statement)

    def _version(self) -> int:
        return int(self.run("PRAGMA user_version")[0][0])

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            return self._db.execute(sql, [storable(v) if isinstance(v, str) else v for v in values]).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one writer at a time. One inside another is part of it."""
        if self._db.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._db.rollback()

    @contextmanager
    def turn(self, task: str, wait_s: float = 0) -> Iterator[bool]:
        """Whether this process alone now has `task`. The system frees it when a process dies, and never before."""
        lock = FileLock(self._locks / task)
        try:
            lock.acquire(wait_s)
        except Timeout:
            held = False
        else:
            held = True
        try:
            yield held
        finally:
            lock.release()

    def record(self, event: str, slide_id: int | None = None, order_id: str | None = None, **details: object) -> None:
        """Add to the audit trail."""
        values = time.time(), event, slide_id, order_id, json.dumps(details)
        self.run("INSERT INTO audit (at, event, slide_id, order_id, details) VALUES (?, ?, ?, ?, ?)", *values)

    def trail(self, order_id: str | None = None) -> list[Event]:
        """Every event, or those of one order and of the slides that asked for it."""
        rows = self.run(
            "SELECT * FROM audit WHERE ? IS NULL OR order_id = ? "
            "OR slide_id IN (SELECT slide_id FROM audit WHERE order_id = ?) ORDER BY number",
            *[order_id] * 3,
        )
        return [cast(Event, dict(row) | {"details": json.loads(row["details"])}) for row in rows]

    def unsettle(self, case_key: str) -> None:
        """Mark a case whose orders must be derived again. The mark commits with the change that called for it."""
        if case_key:
            self.run("INSERT OR IGNORE INTO unsettled VALUES (?)", case_key)

    def note(self, name: str) -> Any:
        rows = self.run("SELECT value FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def set_note(self, name: str, value: object) -> None:
        self.run("REPLACE INTO notes VALUES (?, ?)", name, json.dumps(value))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise LedgerError(
                f"{self.path}: the ledger cannot be used ({error}). Check its permissions and the free space; "
                "if it is damaged, restore it from a backup."
            ) from error

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def storable(text: str) -> str:
    """A file's name may not be valid Unicode, which SQLite refuses."""
    return text.encode("utf-8", "backslashreplace").decode()
