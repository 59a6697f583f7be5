"""Readers that other packages add. An entry point's name is a suffix, and its object opens a `Path` that ends so."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pathio.errors import PathioError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

VOLUME_READERS, SLIDE_READERS = "pathio.volume_readers", "pathio.slide_readers"


def plugin_suffix(group: str, path: Path) -> str | None:
    """The longest suffix of this name that a plug-in reads. No plug-in is imported to tell."""
    name = path.name.lower()
    return max((suffix for suffix in _installed(group) if name.endswith(suffix)), key=len, default=None)


def open_with_plugin(group: str, suffix: str, path: Path) -> Any:
    entry = _installed(group)[suffix]
    try:
        reader = entry.load()
    except Exception as error:  # Importing another package may raise anything.
        raise PathioError(
            f"{path}: its reader {entry.value} cannot be loaded ({type(error).__name__}: {error}). "
            "Install that plug-in again, or remove it."
        ) from error
    return reader(path)


@cache
def _installed(group: str) -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {f".{entry.name.lower().lstrip('.')}": entry for entry in entry_points(group=group)}
