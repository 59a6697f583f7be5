"""Everything that readers have recorded: an SQLite log that is only ever added to."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from pathtool.errors import PathtoolError
from pathtool.results.result import ENTRIES_FILE
from pathtool.review.scans import Scan

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Entry:
    time: str
    reader: str
    name: str
    """The scan's."""
    image: str
    model: str
    blind: bool
    kind: str
    """grade, verdict, focus, flag, patient or same_image; or overruled, for the table's labels that a grade met."""
    subject: str
    """The slice's number or the focus's id; empty for the whole image."""
    value: Any
    """None takes an earlier entry back."""

    @property
    def moment(self) -> float:
        return datetime.fromisoformat(self.time).timestamp()

    @property
    def slice(self) -> int | None:
        """Of a grade. None on a slide."""
        return int(self.subject) if self.subject else None

    def is_by(self, reader: str) -> bool:
        return self.reader.casefold() == reader.casefold()


COLUMNS = tuple(column.name for column in fields(Entry))


class Entries:
    def __init__(self, folder: Path) -> None:
        self.path = folder / ENTRIES_FILE
        self._entries: dict[tuple[Any, ...], Entry] = {}

    def add(self, entry: Entry) -> None:
        """The entry is on the disk when this returns."""
        row = (*astuple(entry)[:-1], json.dumps(entry.value))
        self._write(f"INSERT INTO entries VALUES (NULL{', ?' * len(row)})", row)

    def all(self) -> list[Entry]:
        """The oldest first."""
        rows = self._select("entries", f"{', '.join(COLUMNS)} FROM entries ORDER BY number")
        return [self._entries.get(row) or self._entries.setdefault(row, _entry(*row)) for row in rows]

    def keep(self, name: str, value: object) -> None:
        """Note something about the review as a whole, in place of any earlier note of that name."""
        self._write("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def kept(self, name: str) -> Any:
        return next(
            (json.loads(row[0]) for row in self._select("notes", "value FROM notes WHERE name = ?", name)), None
        )

    def _write(self, statement: str, values: Sequence[object]) -> None:
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(f"CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, {', '.join(COLUMNS)})")
            database.execute("CREATE TABLE IF NOT EXISTS notes (name PRIMARY KEY, value)")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.execute(statement, values)
            database.execute("COMMIT")

    def _select(self, table: str, what: str, *values: object) -> list[tuple[Any, ...]]:
        if not self.path.exists():
            return []
        with self._open() as database:
            exists = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchall()
            return database.execute(f"SELECT {what}", values).fetchall() if exists else []

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=20, isolation_level=None)) as database:
                if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise PathtoolError(f"{self.path}: was written by a newer version. Upgrade pathtool.")
                yield database
        except sqlite3.Error as error:
            raise PathtoolError(
                f"{self.path}: cannot be used ({error}). Check its folder's permissions and free space; "
                "if it is damaged, restore it from a backup."
            ) from error


def _entry(*row: Any) -> Entry:
    time, reader, name, image, model, blind, kind, subject, value = row
    return Entry(time, reader, name, image, model, bool(blind), kind, subject, json.loads(value))


def entries_about(scans: Iterable[Scan], entries: Sequence[Entry]) -> dict[Scan, list[Entry]]:
    """Those made under each one's name, and those made on its image under any, in their order."""
    places = defaultdict(list)
    for place, entry in enumerate(entries):
        places[entry.name].append(place)
        if not entry.image.startswith("/"):  # What could not be read has no content to be known by.
            places[entry.image].append(place)
    return {
        scan: [entries[i] for i in sorted({i for key in (scan.name, *scan.images) for i in places.get(key, ())})]
        for scan in scans
    }
