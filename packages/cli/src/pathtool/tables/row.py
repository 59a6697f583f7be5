"""One row's cells as the values they stand for. What cannot be read is noted, never guessed."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pathio import url_of, volume_exists

YES_NO = {
    **dict.fromkeys(("1", "1.0", "1,0", "yes", "y", "true"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "no", "n", "false"), False),
}
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")
GROUPED = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}")
"""A number that reads as a decimal in one country and as thousands in another."""


@dataclass(frozen=True, eq=False)
class Row:
    table: Path
    number: int
    """As a spreadsheet counts, from 1."""
    cells: Mapping[str, str]
    problems: list[tuple[int, str]]
    """The whole table's."""
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    """By column: a point, a comma, or "" if the table does not show which. A point by default."""

    def complain(self, text: str) -> None:
        self.problems.append((self.number, text))

    def text(self, column: str, required: bool = False) -> str:
        """The cell, or "" if it is blank or says that it has no value."""
        text = self.cells.get(column, "")
        if text.casefold() not in BLANKS:
            return text
        if required:
            self.complain(f"{column} is empty.")
        return ""

    def number_in(self, column: str, required: bool = False) -> float | None:
        text = self.text(column, required)
        if (mark := GROUPED.fullmatch(text)) and mark[1] != self.decimal_marks.get(column, "."):
            self.complain(
                f"{column} {text} may have a decimal {'comma' if mark[1] == ',' else 'point'} or a thousands "
                f"separator. Write {text}0 or {text.replace(mark[1], '')}."
            )
        elif re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text):
            return float(text.replace(",", "."))
        elif text:
            self.complain(f"{column} {text} is not a number of 0 or more.")
        return None

    def whole_number(self, column: str) -> int | None:
        text = self.text(column)
        if whole := re.fullmatch(r"\+?(\d{1,9})([.,]0{1,2})?", text):
            return int(whole[1])
        if text:
            self.complain(f"{column} {text} is not a whole number of 0 or more.")
        return None

    def yes_no(self, column: str) -> bool | None:
        text = self.text(column, required=True)
        if text and text.casefold() not in YES_NO:
            self.complain(f"{column} {text} is neither yes (1) nor no (0).")
        return YES_NO.get(text.casefold())

    def path(self, column: str, required: bool = False) -> Path | None:
        """An existing path, given relative to the table, or a URL."""
        text = self.text(column, required).replace("\\", "/")
        if "://" in text and url_of(text):
            return Path(text)
        # macOS stores accents in file names decomposed.
        for form in (text, unicodedata.normalize("NFD", text)) if text else ():
            if volume_exists(path := self.table.parent / form):
                return path
        if text:
            self.complain(f"{column} {text} does not exist. Paths are relative to the table.")
        return None


def folded(label: str) -> str:
    """A label without what typists and spreadsheets change: case, spacing, and the .0 of a whole number."""
    return " ".join(label.casefold().split()).removesuffix(".0")


def identifier_key(text: str) -> str:
    """An identifier without what spreadsheets and typists change: case, spacing and leading zeros."""
    return re.sub(r"\s|^0+(?=\d)|(?<=\d)\.0$", "", text.casefold())


def check_spelling(rows: Iterable[Row], column: str) -> None:
    """Note identifiers that are spelled two ways, since one patient would count as two."""
    first: dict[str, Row] = {}
    for row in rows:
        text = row.text(column)
        other = first.setdefault(identifier_key(text), row)
        if other.text(column) != text:
            row.complain(f"{column} {text} is {other.text(column)} in row {other.number}. Spell it one way.")
