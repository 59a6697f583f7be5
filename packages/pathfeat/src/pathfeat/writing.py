"""Write, then rename: a file or folder is whole or absent, and has the permissions that the umask gives."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole(path: Path, folder: bool = False) -> Iterator[Path]:
    """An empty draft to fill, which then becomes `path`. A folder that another run has put there first stays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.mkdir() if folder else draft.touch()
    try:
        mode = draft.stat().st_mode
        yield draft
        if draft.stat().st_mode != mode:  # safetensors replaces the draft with a file that only its owner can read.
            draft.chmod(mode)
        try:
            draft.replace(path)
        except OSError:
            if not (folder and path.is_dir()):
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True) if folder else draft.unlink(missing_ok=True)
