"""What an input is, and whether its files are still what they were."""

import hashlib
import logging
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import platformdirs

from pathio.errors import PathioError, decoding
from pathio.locations import file_system, url_of
from pathio.parallel import in_order, thread_pool, usable_cores

_STAMPS = ("size", "etag", "md5hash", "generation", "lastmodified", "last-modified", "last_modified", "created")
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")
"""What file managers leave in a folder that they have shown or copied."""
_CLOCK_TICK_S = 2
"""The coarsest of file systems. A file younger than this could change again and keep its times."""
_WORTH_SAYING_BYTES = 5e9
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputId:
    sources: tuple[Path, ...]
    content: str
    """Survives a copy, a move and a change of permissions, and changes with any byte. Of one file, its SHA-256."""
    stamp: str
    """Of the files where and as they lie now: see `stamp`."""

    def matches(self, mark: str) -> bool:
        """Whether a stored content or stamp is this input's. Version 1 of each stored format holds stamps."""
        return mark in (self.content, self.stamp)

    def check_unchanged(self) -> None:
        if stamp(self.sources) != self.stamp:
            raise PathioError(f"{self.sources[0]}: changed while it was read. Run again once it is whole.")


def identify(sources: Iterable[str | Path]) -> InputId:
    """The identity of a volume's or slide's `sources`. Their bytes are read again only if their stamp changes.

    What has been read is remembered in `$PATHIO_CACHE` or the user's cache folder. An address in object storage is
    known by its stamp alone: reading it all would cost more than a search does.
    """
    paths = tuple(map(Path, sources))
    mark, started = stamp(paths), time.time()
    if any(map(url_of, paths)):
        return InputId(paths, mark, mark)
    memo = Path(os.environ.get("PATHIO_CACHE") or platformdirs.user_cache_path("pathio")) / mark[:2] / mark
    with suppress(OSError):
        if re.fullmatch(b"[0-9a-f]{64}", known := memo.read_bytes()):
            return InputId(paths, known.decode(), mark)
    found = InputId(paths, _content(paths), mark)
    found.check_unchanged()
    with suppress(OSError):  # A cache that cannot be written only costs time.
        if all(abs(started - file.stat().st_ctime) > _CLOCK_TICK_S for path in paths for file in _files(path)):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(found.content)
    return found


def stamp(sources: Iterable[str | Path]) -> str:
    """A digest of paths, sizes and times. It reads no pixels, and changes whenever one of these files is touched."""
    digest = hashlib.sha256()
    for source in map(Path, sources):
        for facts in _remote_stamps(source, url) if (url := url_of(source)) else _local_stamps(source.resolve()):
            digest.update(repr(facts).encode())
    return digest.hexdigest()


def file_sha256(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content(sources: tuple[Path, ...]) -> str:
    """A file's own name is no part of it. Its place within a folder is: that says which chunk it holds."""
    files = [(source, file) for source in sources for file in _files(source) if not _LITTER.fullmatch(file.name)]
    if (size := sum(file.stat().st_size for _, file in files)) > _WORTH_SAYING_BYTES:
        log.info("Reading all %.0f GB of %s, to know it by its content. This is done once.", size / 1e9, sources[0])
    with thread_pool(cores := usable_cores()) as pool:
        hashes = list(in_order(pool, file_sha256, (file for _, file in files), ahead=4 * cores))
    if len(hashes) == 1:
        return hashes[0]
    places = [file.relative_to(source).as_posix() for source, file in files]
    return hashlib.sha256(ascii(list(zip(places, hashes, strict=True))).encode()).hexdigest()


def _files(source: Path) -> list[Path]:
    return sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]


def _local_stamps(source: Path) -> Iterator[object]:
    for file in _files(source):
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
