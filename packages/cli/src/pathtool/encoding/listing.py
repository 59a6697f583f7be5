"""The inputs that a command is given: files, folders of them, or tables that give each its own settings."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from pathio import ReadOptions, find_slides, find_volumes
from pathtool.encoding.reading import READ_COLUMNS, merge_reading, parse_reading
from pathtool.errors import UsageError
from pathtool.tables.read import SUFFIXES, read_table
from pathtool.tables.row import Row

Setting = TypeVar("Setting")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def list_volumes(inputs: Iterable[Path], reading: ReadOptions) -> dict[Path, ReadOptions]:
    """Each volume, and how to read it. A row's options come before `reading`."""

    def of_row(row: Row) -> ReadOptions:
        try:
            return merge_reading(parse_reading(*map(row.text, READ_COLUMNS)), reading)
        except UsageError as error:
            row.complain(str(error))
            return reading

    return _list(inputs, "volume", find_volumes, reading, of_row)


def list_slides(
    inputs: Iterable[Path], mpp: float | None, find: Callable[[Path], list[Path]] = find_slides
) -> dict[Path, float | None]:
    """Each slide, and the pixel size given for it. A row's comes before `mpp`."""
    return _list(inputs, "slide", find, mpp, lambda row: mpp_in(row) or mpp)


def mpp_in(row: Row) -> float | None:
    if (given := row.number_in("mpp")) == 0:
        row.complain("mpp must be above 0.")
    return given


def _list(
    inputs: Iterable[Path],
    column: str,
    find: Callable[[Path], list[Path]],
    default: Setting,
    of_row: Callable[[Row], Setting],
) -> dict[Path, Setting]:
    paths = list(map(Path, inputs))
    listed: dict[Path, tuple[Path, Setting]] = {}
    for table in (read_table(path, [(column,)]) for path in filter(is_table, paths)):
        for row in table.rows:
            path, setting = row.path(column, required=True), of_row(row)
            for found in find(path) if path else ():
                if listed.setdefault(found.resolve(), (found.absolute(), setting))[1] != setting:
                    row.complain(f"gives its {column} other settings than an earlier row. Make them agree.")
        table.check()
    for found in (found for path in paths if not is_table(path) for found in find(path)):
        listed.setdefault(found.resolve(), (found.absolute(), default))
    return dict(listed.values())
