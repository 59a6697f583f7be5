"""Whether files are still what they were."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def fingerprint(sources: Iterable[Path]) -> str:
    """A digest that changes whenever one of these files, or one in these folders, does. It reads no pixels."""
    digest = hashlib.sha256()
    for source in map(Path.resolve, sources):
        for file in sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]:
            stat = file.stat()
            # The change time catches a replacement that kept its size and modification time.
            digest.update(repr((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
    return digest.hexdigest()
