"""Which stands, where a table's row and a grade given on the page are about the same tissue: the newer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath

from pathtool.errors import PathtoolError
from pathtool.review.entries import Entry
from pathtool.review.known import label_in, slice_in
from pathtool.review.readings import Readings
from pathtool.review.scale import plain_label
from pathtool.review.scans import Scan
from pathtool.tables.read import read_table
from pathtool.tables.row import Row


@dataclass
class Merged:
    """Of one slice or slide."""

    grades: list[tuple[Entry, str, Row | None]] = field(default_factory=list)
    """Each with the label that stands for it, and the table's row whose place it takes."""
    dropped: list[Row] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


class EarlierExports:
    """The tables that this review has written before, in which a label may since have been corrected by hand."""

    def __init__(self, tables: Iterable[Path]) -> None:
        self._rows: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
        for table in sorted(filter(Path.is_file, tables), key=lambda table: -table.stat().st_mtime):
            with suppress(PathtoolError):  # It is the user's file now, and may have been made into anything.
                for row in read_table(table, [("reader", "time")]).rows:
                    image = PurePosixPath(row.text("volume") or row.text("slide")).name
                    self._rows[image, row.text("reader"), row.text("time")].append(row)

    def correction(self, scan: Scan, grade: Entry) -> Row | None:
        rows = self._rows.get((scan.source.name if scan.source else "", grade.reader, grade.time), [])
        return next((r for r in rows if slice_in(r, scan) == grade.slice and not _agrees(r, grade.value or "")), None)


def merge(scan: Scan, readings: Readings, index: int | None, rows: Sequence[Row], exports: EarlierExports) -> Merged:
    """`rows` are the table's labelled rows about that slice."""
    merged = Merged()
    overruled = {label for e in readings.history if e.kind == "overruled" and e.slice == index for label in e.value}
    for grade in (grade for grade in readings.given("grade") if grade.slice == index):
        own = next((row for row in rows if grade.is_by(row.text("reader"))), None)
        newer = own if own and _is_newer(own, grade, overruled) else exports.correction(scan, grade)
        if newer and not _agrees(newer, grade.value or ""):
            merged.conflicts.append(f"{_told(newer)}. That is newer than {grade.reader}'s grade, and stands.")
        merged.dropped += [own] if own else []
        if label := label_in(newer) if newer else grade.value:
            merged.grades.append((grade, label, own))
    # A row that names no reader is the label so far, not one vote among several.
    unsigned = next((row for row in rows if not row.text("reader")), None)
    if unsigned and merged.grades and not any(_agrees(unsigned, label) for _, label, _ in merged.grades):
        if all(_is_newer(unsigned, grade, overruled) for grade, _, _ in merged.grades):
            merged.conflicts.append(f"{_told(unsigned)}. The table was saved after the grade was given, and stands.")
            merged.grades = [(grade, label, own) for grade, label, own in merged.grades if own]
        else:
            merged.conflicts.append(f"{_told(unsigned)}. The newer grade takes its place.")
            merged.dropped.append(unsigned)
    said = {grade.reader: label for grade, label, _ in merged.grades}
    said |= {row.text("reader") or "the table": label_in(row) for row in rows if row not in merged.dropped}
    if len(set(map(plain_label, said.values()))) > 1:
        merged.conflicts.append(
            f"{', '.join(f'{reader} says {label}' for reader, label in said.items())}. Training takes the majority, "
            f"and a tie as {'needing IHC' if scan.is_slide else 'high risk'}."
        )
    return merged


def _is_newer(row: Row, grade: Entry, overruled: set[str]) -> bool:
    """A row that was exported from this very grade counts as newer: if it differs, someone has corrected it."""
    with suppress(ValueError):
        return datetime.fromisoformat(row.text("time")).timestamp() >= grade.moment
    return row.table.stat().st_mtime > grade.moment and plain_label(label_in(row)) not in overruled


def _agrees(row: Row, label: str) -> bool:
    return plain_label(label_in(row)) == plain_label(label)


def _told(row: Row) -> str:
    return f"row {row.number} of {row.table} says {label_in(row) or 'nothing'}"
