"""A scanner's folder, which is only ever read."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pathio
from ihcreq.orders import storable
from pathtool.errors import PathtoolError, explain
from pathtool.site.settings import Scanner


class SlideFiles(NamedTuple):
    """A slide as it was on disk at one moment. Paths are text, which is much the quicker for an archive."""

    parts: Sequence[str]
    """The first opens it."""
    signature: str
    """Unlike `pathio.stamp` it leaves out the folder, so a share that is mounted elsewhere is not read again."""
    size: int
    modified_at: float

    @classmethod
    def of(cls, parts: Sequence[str]) -> "SlideFiles":
        beside = sorted(filter(Path.is_file, Path(parts[0][:-5]).glob("*"))) if _is_mirax(parts[0]) else []
        marks, size, modified_at = [], 0, 0.0
        for file in (*parts, *map(str, beside)):
            stat = os.stat(file)  # noqa: PTH116
            # The change time catches a copy into a file that was given its full size and its date beforehand.
            marks.append((file.rpartition(os.sep)[2], stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            size, modified_at = size + stat.st_size, max(modified_at, stat.st_mtime)
        return cls(parts, hashlib.sha256(ascii(marks).encode()).hexdigest()[:32], size, modified_at)

    @property
    def path(self) -> Path:
        return Path(self.parts[0])

    def unchanged(self) -> bool:
        with suppress(OSError):
            return self.of(self.parts) == self
        return False

    def content(self) -> str:
        beside = [self.path.with_suffix("")] if _is_mirax(self.parts[0]) else []
        return pathio.identify([*map(Path, self.parts), *beside]).content


def _is_mirax(path: str) -> bool:
    """Such a file keeps its pixels in the folder of the same name."""
    return path[-5:].lower() == ".mrxs"


@dataclass
class Listing:
    slides: dict[str, SlideFiles] = field(default_factory=dict)
    """By path within the folder."""
    unread: dict[str, str] = field(default_factory=dict)
    """Why each of these paths could not be looked at."""

    def hides(self, path: str) -> bool:
        return any(unread == "." or f"{path}/".startswith(f"{unread}/") for unread in self.unread)


class ScannerFolder:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self._suffixes = tuple("." + suffix.lower().lstrip(".") for suffix in scanner.suffixes)
        self._series: dict[tuple[str, str], str | None] = {}
        self._busy = threading.Lock()

    def look(self, has_held_slides: bool) -> Listing:
        """Raises if the folder looks unmounted."""
        if not self._busy.acquire(blocking=False):
            raise PathtoolError(f"{self.scanner.folder}: still does not answer. Check its mount.")
        try:
            self._check_mount(has_held_slides)
            return self._list(self.scanner.folder)
        finally:
            self._busy.release()

    def find(self, path: str) -> SlideFiles | None:
        """The slide that the ledger has at this path, as it is now."""
        file = self.scanner.folder / path
        # Only a listing knows a name that is not Unicode, or which files are one DICOM slide.
        if "\\udc" in path or file.suffix.lower() == ".dcm":
            return self._list(self.scanner.folder if "\\udc" in path else file.parent).slides.get(path)
        with suppress(OSError):
            return SlideFiles.of([str(file)])
        return None

    def _check_mount(self, has_held_slides: bool) -> None:
        folder, marker = self.scanner.folder, self.scanner.marker
        try:
            with os.scandir(folder) as entries:
                is_empty = not any(entries)
            if marker and not (folder / marker).exists():
                raise PathtoolError(f"{folder}: lacks its marker, {marker}. Check its mount.")
        except OSError as error:
            raise PathtoolError(f"{folder}: cannot be listed ({error.strerror}). Check its mount.") from error
        if is_empty and has_held_slides:
            raise PathtoolError(
                f"{folder}: held slides and is now empty. Check its mount. "
                "If it is emptied on purpose, keep any one file in it."
            )

    def _list(self, top: Path) -> Listing:
        listing, start = Listing(), len(os.path.join(self.scanner.folder, ""))  # noqa: PTH118

        def within(path: str) -> str:
            return storable(path[start:].replace(os.sep, "/")) or "."

        def complain(error: OSError, path: str | None = None) -> None:
            if not isinstance(error, FileNotFoundError):  # It was moved as we looked.
                listing.unread[within(path or error.filename)] = str(explain(error))

        for place, folders, names in os.walk(top, onerror=complain):
            mirax = {name[:-5] for name in names if _is_mirax(name)} if folders else ()
            folders[:] = [name for name in folders if not name.startswith(".") and name not in mirax]
            groups: dict[str, list[str]] = defaultdict(list)
            for name in sorted(names):
                if (lower := name.lower()).endswith(self._suffixes) and name[0] != ".":
                    path = f"{place}{os.sep}{name}"
                    groups[(lower.endswith(".dcm") and self._dicom_series(path)) or path].append(path)
            for parts in groups.values():
                try:
                    listing.slides[within(parts[0])] = SlideFiles.of(parts)
                except OSError as error:
                    complain(error, parts[0])
        return listing

    def _dicom_series(self, path: str) -> str | None:
        """A DICOM slide is a file for each level. Each version of a file is opened once, even if that hangs."""
        with suppress(OSError, pathio.PathioError):
            if (key := (path, SlideFiles.of([path]).signature)) not in self._series:
                self._series[key] = None
                with pathio.open_slide(Path(path)) as slide:
                    self._series[key] = slide.properties.get("dicom.SeriesInstanceUID")
            return self._series[key]
        return None
