"""Delimited text as rows. A quoted cell may hold line breaks, but a stray quote swallows no row."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress


class Unquoted(list[str]):
    """A line whose quote is never closed, split as if it had no quotes."""


def split_rows(text: str, separator: str) -> Iterator[list[str]]:
    # The empty line at the end shows up a quote that is left open in the last row.
    lines, start, header = [*io.StringIO(text, newline=None), ""], 0, ""
    while start < len(lines) - 1:
        reader = csv.reader(
            map(lines.__getitem__, range(start, len(lines))), delimiter=separator, skipinitialspace=True
        )
        cells = None
        with suppress(csv.Error):
            cells = next(reader)
        taken = lines[start : start + reader.line_num]
        if cells is None or (len(taken) > 1 and not _is_one_row(taken, separator, header)):
            taken, cells = taken[:1], Unquoted(next(csv.reader(taken[:1], delimiter=separator, quoting=csv.QUOTE_NONE)))
        start, header = start + len(taken), header or (taken[0] if len(list(filter(None, cells))) > 1 else "")
        yield cells


def _is_one_row(lines: list[str], separator: str, header: str) -> bool:
    """Two stray quotes make a well-formed cell of all between them, which gives itself away by holding whole rows."""
    # In prose a space follows a comma.
    between = re.compile(re.escape(separator) + ("" if f"{separator} " in header else "(?! )"))
    if header and sum(len(between.findall(line)) >= header.count(separator) for line in lines) > 1:
        return False
    try:
        return bool(list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)))
    except csv.Error:
        return False
