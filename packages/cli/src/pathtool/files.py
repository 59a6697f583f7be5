"""Writes that are whole or absent."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from pathtool.errors import UsageError

StrPath = str | os.PathLike[str]
_ABANDONED_S = 7 * 24 * 3600
"""A younger draft may be that of a run which is still at work."""


@lru_cache(64)
def _sweep(folder: Path) -> None:
    """Remove the drafts that killed runs left."""
    for draft in folder.glob(".draft-" + "[0-9a-f]" * 12 + "*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_S:
                (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)


def _draft(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep(path.parent.absolute())
    return path.with_name(f".draft-{uuid.uuid4().hex[:12]}{path.suffix}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A path to write, which replaces `path` once the block ends without error."""
    draft = _draft(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which replaces `path` once the block ends without error."""
    path = path.resolve()
    draft, old = _draft(path), _draft(path)
    draft.mkdir()
    try:
        yield draft
        if path.exists():
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def check_replaceable(folder: Path, marker: str, overwrite: bool) -> None:
    """Refuse a folder in use, unless asked to replace it and `marker` shows that it is one of ours."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / marker).is_file():
        raise UsageError(f"{folder}: already exists and holds other things. Give another --out.")
    if not overwrite:
        raise UsageError(f"{folder}: already exists. Give another --out, or --overwrite to replace it.")


def write_json(path: Path, content: Any) -> None:
    with whole_file(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")
