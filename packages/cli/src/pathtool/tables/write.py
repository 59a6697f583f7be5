"""CSV files in which text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pathtool.files import whole_file

FORMULA = re.compile(r"[=+\-@\t\r]")
"""How a cell starts if a spreadsheet would run it. Such text is written behind an apostrophe."""


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None and NaN become empty cells."""
    with whole_file(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))


def write_rows(path: Path, rows: Sequence[Mapping[str, object]], first: Sequence[str] = ()) -> None:
    """The columns are `first`, and then every other that any row has."""
    header = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    write_csv(path, header, ([row.get(column) for column in header] for row in rows))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
