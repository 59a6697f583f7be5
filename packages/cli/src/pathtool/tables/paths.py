"""A path as a table holds it."""

import os
from pathlib import Path


def path_cell(path: Path, folder: Path) -> str:
    """Relative to the table's folder, unless it is on another drive."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()
