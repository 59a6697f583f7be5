"""CSV files in which text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pathtool.files import whole_file

FORMULA = re.compile(r"[=+\-@\t\r]")
"""How a cell starts if a spreadsheet would run it. Such text is written behind an apostrophe."""


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None and NaN become empty cells."""
    with whole_file(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
