"""Everything that readers have recorded: an SQLite log that is only ever added to."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from pathtool.errors import PathtoolError
from pathtool.results.result import ENTRIES_FILE
from pathtool.review.cases import Case

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Entry:
    time: str
    reader: str
    name: str
    """The result folder's."""
    image: str
    model: str
    blind: bool
    kind: str
    """grade, verdict, focus, flag, patient or same_image."""
    subject: str
    """The slice's number or the focus's id; empty for the whole image."""
    value: Any
    """None takes an earlier entry back."""


COLUMNS = tuple(column.name for column in fields(Entry))


class Entries:
    def __init__(self, folder: Path) -> None:
        self.path = folder / ENTRIES_FILE

    def add(self, entry: Entry) -> None:
        """The entry is on the disk when this returns."""
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(f"CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, {', '.join(COLUMNS)})")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            row = (*astuple(entry)[:-1], json.dumps(entry.value))
            database.execute(f"INSERT INTO entries VALUES (NULL{', ?' * len(row)})", row)
            database.execute("COMMIT")

    def all(self) -> list[Entry]:
        """The oldest first."""
        if not self.path.exists():
            return []
        with self._open() as database:
            rows = (
                database.execute(f"SELECT {', '.join(COLUMNS)} FROM entries ORDER BY number")
                if _version(database)
                else []
            )
            return [
                Entry(time, reader, name, image, model, bool(blind), kind, subject, json.loads(value))
                for time, reader, name, image, model, blind, kind, subject, value in rows
            ]

    def about(self, cases: Iterable[Case]) -> dict[Case, list[Entry]]:
        """Those made under each one's name, and those made on its image under any. The oldest come first."""
        entries, places = self.all(), defaultdict(list)
        for place, entry in enumerate(entries):
            places[entry.name].append(place)
            if not entry.image.startswith("/"):  # What could not be read has no content to be known by.
                places[entry.image].append(place)
        return {
            case: [entries[i] for i in sorted({i for key in (case.name, *case.images) for i in places.get(key, ())})]
            for case in cases
        }

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=20, isolation_level=None)) as database:
                if _version(database) > FORMAT_VERSION:
                    raise PathtoolError(f"{self.path}: was written by a newer version. Upgrade pathtool.")
                yield database
        except sqlite3.Error as error:
            raise PathtoolError(
                f"{self.path}: cannot be used ({error}). Check its folder's permissions and free space; "
                "if it is damaged, restore it from a backup."
            ) from error


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
