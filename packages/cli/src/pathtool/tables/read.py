"""A table as a person saved it: CSV, TSV or a workbook, read as text."""

import codecs
import csv
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from pathtool.errors import PathtoolError
from pathtool.tables.row import GROUPED, Row
from pathtool.tables.text import Unquoted, split_rows
from pathtool.tables.write import FORMULA

MAX_BYTES = 64 << 20
MAX_ROWS = 200_000
MAX_CELLS = 20_000_000
SUFFIXES = (".csv", ".tsv", ".xlsx")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TITLE_ROWS = 20
_PROBLEMS_SHOWN = 200
_MARKED = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Feed:
    """For a table that a program writes again and again: it may have no rows, and bad bytes spoil only their row."""

    encoding: str
    remedy: str
    """What to do about text in another encoding."""


@dataclass
class Table:
    path: Path
    columns: list[str]
    rows: list[Row] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)
    broken: list[Row] = field(default_factory=list)
    """Rows that could not be read as they stand, as nearly as they could. Each has a problem."""
    cut_short: bool = False
    """Its last line has no end, and fewer cells than any other."""
    unended: bool = False

    def check(self) -> None:
        """Raise one error that lists every problem found so far."""
        if self.problems:
            lines = [f"  row {number}: {text}" for number, text in sorted(set(self.problems))]
            rest = [f"  and {len(lines) - _PROBLEMS_SHOWN} more"] if len(lines) > _PROBLEMS_SHOWN else []
            raise PathtoolError("\n".join([f"{self.path}: correct these rows.", *lines[:_PROBLEMS_SHOWN], *rest]))


def read_table(path: Path, layouts: Sequence[Sequence[str]], feed: Feed | None = None) -> Table:
    """Read below the first row that has all the columns of one of `layouts`."""
    if path.stat().st_size > MAX_BYTES:
        raise PathtoolError(f"{path}: is over the limit of {MAX_BYTES >> 20} MB for a table. Is it the right file?")
    text = None if path.suffix.lower() in WORKBOOKS else _text(path, feed)
    found = [
        (grid, number, columns, separator)
        for separator, grid in _grids(path, text)
        for number, cells in enumerate(grid[:_TITLE_ROWS], 1)
        if any(set(layout) <= set(columns := [_column(cell) for cell in cells]) for layout in layouts)
    ]
    if not found:
        wanted = " or ".join(",".join(layout) for layout in layouts)
        remedy = feed.remedy if feed and text and "\0" in text else "Add or rename them."
        raise PathtoolError(f"{path}: has no header with the columns {wanted}. {remedy}")
    grid, start, columns, separator = found[0]
    if any(other is not grid for other, *_ in found):
        raise PathtoolError(f"{path}: has the table on several sheets. Keep one, or join them.")
    if text is not None:
        grid = _split(path, text, separator, MAX_ROWS + 1)
    if len(grid) > MAX_ROWS:
        raise PathtoolError(f"{path}: has more than {MAX_ROWS:,} rows. Split it.")
    table = Table(path, columns, unended=text is not None and not text.endswith(("\n", "\r")))
    table.cut_short = table.unended and len(grid[-1]) < min(
        (len(row) for row in grid[start - 1 : -1] if row), default=0
    )
    marks = _decimal_marks(columns, grid[start:], separator) if separator else {}
    for name in {name for name in columns if name and columns.count(name) > 1}:
        table.problems.append((start, f"the column {name} appears twice."))
    for number, raw in enumerate(grid[start:], start + 1):
        cells = [_clean(cell) for cell in raw]
        row = Row(path, number, dict(zip(columns, cells, strict=False)), table.problems, marks)
        if fault := _fault(raw, cells[len(columns) :], feed):
            row.complain(fault)
            table.broken.append(replace(row, cells={**row.cells, **{str(n): cell for n, cell in enumerate(cells)}}))
        elif any(cells) and not (_column(cells[0]) == columns[0] and list(map(_column, cells)) == columns):
            table.rows.append(row)
    if not table.rows and not table.problems and not feed:
        raise PathtoolError(f"{path}: has a header but no rows. Fill it in.")
    return table


def _fault(raw: list[str], surplus: list[str], feed: Feed | None) -> str | None:
    if isinstance(raw, Unquoted):
        return "opens a quote and does not close it. Remove the quote, or put quotes round the cell and double it."
    if any(surplus):
        return "has more cells than the header. Put quotes round text with a comma."
    if feed and _UNDECODED.search("".join(raw)):
        return f"is not {feed.encoding} text. {feed.remedy}"
    return None


def _decimal_marks(columns: Sequence[str], rows: Sequence[Sequence[str]], separator: str) -> dict[str, str]:
    """Each column's, from numbers such as 0.5 or 12,25 that can be read in only one way."""
    seen: dict[str, set[str]] = {column: set() for column in columns}
    for cells in rows:
        for column, cell in zip(columns, map(str.strip, cells), strict=False):
            if (number := re.fullmatch(r"\d+([.,])\d+", cell)) and not GROUPED.fullmatch(cell):
                seen[column].add(number[1])
    usual = {"."} if separator == "," else set()
    return {column: min(marks) if len(marks := found or usual) == 1 else "" for column, found in seen.items()}


def _check_workbook(path: Path) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away can take all memory."""
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > 8 * MAX_BYTES:
            raise PathtoolError(f"{path}: is over the limit of {8 * MAX_BYTES >> 20} MB unpacked. Save just the table.")
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
            with book.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            columns = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0) if corner else 0
            if corner and columns * int(corner[2]) > MAX_CELLS:
                raise PathtoolError(
                    f"{path}: a sheet reaches cell {(corner[1] + corner[2]).decode()}, over the limit of "
                    f"{MAX_CELLS:,} cells. Copy the table to a new workbook."
                )


def _text(path: Path, feed: Feed | None) -> str:
    """A byte-order mark names the encoding itself."""
    content = path.read_bytes()
    encoding = _MARKED.get(content[:3]) or _MARKED.get(content[:2]) or (feed.encoding if feed else "utf-8")
    try:
        return content.decode(encoding, "surrogateescape" if feed else "strict")
    except UnicodeDecodeError as error:
        raise _unreadable(path, error, feed.remedy if feed else None) from error


def _grids(path: Path, text: str | None) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet of a workbook, or the top of a text as each separator would split it."""
    if text is not None:
        yield from ((separator, _split(path, text, separator, _TITLE_ROWS)) for separator in ",;\t|")
        return
    try:
        if zipfile.is_zipfile(path):
            _check_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False, nrows=MAX_ROWS + 1)
                yield "", [list(map(_as_text, row)) for row in rows]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise _unreadable(path, error) from error


def _split(path: Path, text: str, separator: str, most: int) -> list[list[str]]:
    try:
        return list(islice(split_rows(text, separator), most))
    except csv.Error as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception, remedy: str | None = None) -> PathtoolError:
    return PathtoolError(f"{path}: cannot be read ({error}). " + (remedy or 'Save it as "CSV UTF-8" or as .xlsx.'))


def _as_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", cell).strip().strip("\u200b\ufeff\0")
    return text[1:] if text.startswith("'") and FORMULA.match(text[1:]) else text


def _column(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.casefold().replace("\u03bc", "u")).strip("_")
