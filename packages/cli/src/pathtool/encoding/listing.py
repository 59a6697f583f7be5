"""The inputs that a command is given: files, folders of them, or tables that give each its own settings."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from pathio import ReadOptions, find_slides, find_volumes, is_slide
from pathtool.encoding.reading import reading_in
from pathtool.files import StrPath
from pathtool.specimens import Specimen
from pathtool.tables.read import SUFFIXES, read_table
from pathtool.tables.row import Row

How = TypeVar("How")
Inputs = StrPath | Iterable[StrPath]


def as_paths(inputs: Inputs) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def list_volumes(inputs: Inputs, reading: ReadOptions) -> dict[Path, tuple[ReadOptions, Specimen]]:
    """Each volume, how to read it, and whose it is. A row's options come before `reading`."""
    return _list(inputs, "volume", find_volumes, reading, lambda row: reading_in(row, reading) or reading)


def list_slides(
    inputs: Inputs, mpp: float | None, find: Callable[[Path], list[Path]] = find_slides
) -> dict[Path, tuple[float | None, Specimen]]:
    """Each slide, the pixel size given for it, and whose it is. A row's size comes before `mpp`."""
    return _list(inputs, "slide", find, mpp, lambda row: mpp_in(row) or mpp)


def list_either(
    inputs: Inputs, mpp: float | None, reading: ReadOptions
) -> tuple[dict[Path, tuple[float | None, Specimen]], dict[Path, tuple[ReadOptions, Specimen]]]:
    """The slides and the volumes among inputs that may hold both."""
    paths = as_paths(inputs)
    columns = {path: read_table(path, [("slide",), ("volume",)]).columns for path in filter(is_table, paths)}
    slides = list_slides([path for path in paths if "slide" in columns.get(path, ["slide"])], mpp)
    slides = {path: said for path, said in slides.items() if is_slide(path)}
    volumes = list_volumes([path for path in paths if "slide" not in columns.get(path, [])], reading)
    # A folder of slides can also look like one volume's slices.
    return slides, {path: said for path, said in volumes.items() if not any(s.is_relative_to(path) for s in slides)}


def mpp_in(row: Row) -> float | None:
    if (given := row.number_in("mpp")) == 0:
        row.complain("mpp must be above 0.")
    return given


def _list(
    inputs: Inputs, column: str, find: Callable[[Path], list[Path]], default: How, of_row: Callable[[Row], How]
) -> dict[Path, tuple[How, Specimen]]:
    paths = as_paths(inputs)
    listed: dict[Path, tuple[Path, tuple[How, Specimen]]] = {}
    for table in (read_table(path, [(column,)]) for path in filter(is_table, paths)):
        for row in table.rows:
            path, said = row.path(column, required=True), (of_row(row), Specimen.in_row(row))
            for found in find(path) if path else ():
                if listed.setdefault(found.resolve(), (found.absolute(), said))[1] != said:
                    row.complain(f"gives its {column} another owner or settings than an earlier row. Make them agree.")
        table.check()
    for found in (found for path in paths if not is_table(path) for found in find(path)):
        listed.setdefault(found.resolve(), (found.absolute(), (default, Specimen())))
    return dict(listed.values())
