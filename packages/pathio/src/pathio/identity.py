"""Whether files are still what they were."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from pathio.errors import decoding
from pathio.locations import file_system, url_of

_STAMPS = ("size", "etag", "md5hash", "generation", "lastmodified", "last-modified", "last_modified", "created")


def fingerprint(sources: Iterable[Path]) -> str:
    """A digest that changes whenever one of these files, or one in these folders, does. It reads no pixels."""
    digest = hashlib.sha256()
    for source in sources:
        for stamp in _remote_stamps(source, url) if (url := url_of(source)) else _local_stamps(source.resolve()):
            digest.update(repr(stamp).encode())
    return digest.hexdigest()


def _local_stamps(source: Path) -> Iterator[object]:
    for file in sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]:
        stat = file.stat()
        # The change time catches a replacement that kept its size and modification time.
        yield str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _remote_stamps(source: Path, url: str) -> list[object]:
    system, root = file_system(url)
    with decoding(source):
        system.invalidate_cache()
        if url.startswith("http"):
            # A web server cannot be listed. Writing an image again rewrites its description, which stands for it.
            files = {}
            for folder, name in product(("", "0/"), ("zarr.json", ".zattrs")):
                with suppress(FileNotFoundError):
                    files[folder + name] = system.info(f"{root}/{folder}{name}")
        else:
            files = system.find(root, detail=True)
    return [
        (url, name, sorted((key, str(value)) for key, value in facts.items() if key.lower() in _STAMPS))
        for name, facts in sorted(files.items())
    ]
