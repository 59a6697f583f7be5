"""A scanner's folder, which is only ever read."""

import hashlib
import os
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pathio
from ihcreq.orders.ledger import storable
from pathio import file_sha256
from pathtool.errors import PathtoolError, explain
from pathtool.site.settings import Scanner


@dataclass(frozen=True)
class SlideFiles:
    """A slide as it was on disk at one moment."""

    parts: tuple[Path, ...]
    """The first opens it."""
    signature: str
    size: int
    modified_at: float

    @classmethod
    def of(cls, parts: list[Path] | tuple[Path, ...]) -> Self:
        stats = [(file.name, file.stat()) for file in _files(parts)]
        # The change time catches a copy into a file that was given its full size and its date beforehand.
        marks = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
        signature = hashlib.sha256(ascii(marks).encode()).hexdigest()[:32]
        return cls(tuple(parts), signature, sum(s.st_size for _, s in stats), max(s.st_mtime for _, s in stats))

    @property
    def path(self) -> Path:
        return self.parts[0]

    def unchanged(self) -> bool:
        with suppress(OSError):
            return self.of(self.parts) == self
        return False

    def sha256(self) -> str:
        """The file's, or that of its files' sorted hashes."""
        hashes = sorted(map(file_sha256, _files(self.parts)))
        return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _files(parts: list[Path] | tuple[Path, ...]) -> list[Path]:
    """An MRXS file keeps its pixels in the folder of the same name."""
    beside = sorted(parts[0].with_suffix("").glob("*")) if parts[0].suffix.lower() == ".mrxs" else []
    return [*parts, *filter(Path.is_file, beside)]


@dataclass
class Listing:
    slides: dict[str, SlideFiles] = field(default_factory=dict)
    """By path within the folder."""
    problems: list[str] = field(default_factory=list)


class ScannerFolder:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self._suffixes = {"." + suffix.lower().lstrip(".") for suffix in scanner.suffixes}
        self._series: dict[tuple[Path, str], str | None] = {}
        self._busy = threading.Lock()

    def look(self, has_held_slides: bool) -> Listing:
        """Raises if the folder looks unmounted."""
        if not self._busy.acquire(blocking=False):
            raise PathtoolError(f"{self.scanner.folder}: still does not answer. Check its mount.")
        try:
            self._check_mount(has_held_slides)
            return self._list()
        finally:
            self._busy.release()

    def _check_mount(self, has_held_slides: bool) -> None:
        folder, marker = self.scanner.folder, self.scanner.marker
        try:
            is_empty = not any(folder.iterdir())
            if marker and not (folder / marker).exists():
                raise PathtoolError(f"{folder}: lacks its marker, {marker}. Check its mount.")
        except OSError as error:
            raise PathtoolError(f"{folder}: cannot be listed ({error.strerror}). Check its mount.") from error
        if is_empty and has_held_slides:
            raise PathtoolError(
                f"{folder}: held slides and is now empty. Check its mount. "
                "If it is emptied on purpose, keep any one file in it."
            )

    def _list(self) -> Listing:
        listing, root = Listing(), self.scanner.folder

        def complain(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):  # It was moved as we looked.
                listing.problems.append(str(explain(error)))

        for place, folders, names in os.walk(root, onerror=complain):
            folders[:] = [name for name in folders if not name.startswith(".") and f"{name}.mrxs" not in names]
            groups: dict[object, list[Path]] = defaultdict(list)
            for path in (Path(place, name) for name in sorted(names) if not name.startswith(".")):
                if path.suffix.lower() in self._suffixes:
                    groups[self._dicom_series(path) or path].append(path)
            for parts in groups.values():
                try:
                    listing.slides[storable(parts[0].relative_to(root).as_posix())] = SlideFiles.of(parts)
                except OSError as error:
                    complain(error)
        return listing

    def _dicom_series(self, path: Path) -> str | None:
        """A DICOM slide is a file for each level. Each version of a file is opened once, even if that hangs."""
        if path.suffix.lower() != ".dcm":
            return None
        with suppress(OSError, pathio.PathioError):
            if (key := (path, SlideFiles.of([path]).signature)) not in self._series:
                self._series[key] = None
                with pathio.open_slide(path) as slide:
                    self._series[key] = slide.properties.get("dicom.SeriesInstanceUID")
            return self._series[key]
        return None
