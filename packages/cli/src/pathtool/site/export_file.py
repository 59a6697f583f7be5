"""The export's file, which another program may be writing at any moment."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pathio import file_sha256, stamp
from pathtool.errors import PathtoolError, explain
from pathtool.site.export import COLUMNS, Export
from pathtool.site.settings import Site
from pathtool.tables.read import Feed, Table, read_table

_UNENDED_SETTLES = 12
"""A last line with no end must lie still for this many settling times, since it may stop within a number."""


def feed_of(site: Site) -> Feed:
    return Feed(site.export.encoding, 'Name its encoding in export.encoding, such as "cp1252" for Windows.')


def read_export(site: Site) -> Table:
    with _explained():
        table = read_table(site.export.file, [(*COLUMNS, *(site.scope.only or ()))], feed_of(site))
    if table.cut_short:
        raise PathtoolError(f"{table.path}: stops within its last row, so it is half written. Export it again.")
    if twice := {name for name in table.columns if name and table.columns.count(name) > 1}:
        raise PathtoolError(f"{table.path}: has the column {min(twice)} twice. Keep one.")
    return table


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PathtoolError(f"The export cannot be read. {explain(error)}") from error


class ExportFile:
    def __init__(self, site: Site) -> None:
        self._site, self.settings = site, hashlib.sha256(site.model_dump_json().encode()).hexdigest()
        self._stamp, self._content, self._unended, self._fresh = "", "", False, False
        self._export: Export | None = None

    def digest(self) -> str:
        """Of the export and the settings as they are now. Raises if it is missing, stale or being written."""
        settings, file = self._site.export, self._site.export.file
        with _explained():
            mark, age = stamp([file]), time.time() - file.stat().st_mtime
            if age > 60 * settings.max_age_minutes:
                raise PathtoolError(
                    f"{file}: is over {settings.max_age_minutes:g} minutes old, so it may lack a pathologist's order. "
                    "Export it again, or raise export.max_age_minutes."
                )
            if mark != self._stamp:
                time.sleep(min(max(settings.settle_seconds - age, 0), settings.settle_seconds))
                content = file_sha256(file)
                self._check_still(mark)
                self._stamp, self._content = mark, content
                with file.open("rb") as stream:
                    stream.seek(max(0, file.stat().st_size - 2))
                    self._unended = not stream.read().strip(b"\0").endswith((b"\n", b"\r"))
        young = 0 <= age < _UNENDED_SETTLES * settings.settle_seconds
        self._fresh = settings.ends_with_newline and self._unended and young
        return f"{self._content} {self.settings} {self._fresh}"

    def current(self) -> Export:
        """The export as it is now: an older one is never used. It is parsed only when its bytes have changed."""
        digest = self.digest()
        if not self._export or self._export.digest != digest:
            table = read_export(self._site)
            with _explained():
                self._check_still(self._stamp)
            self._export = Export(table, self._site, digest, unsure_of_last_row=self._fresh and table.unended)
        return self._export

    def _check_still(self, mark: str) -> None:
        if stamp([file := self._site.export.file]) != mark:
            raise PathtoolError(f"{file}: is being written. Write it under another name, then rename it.")
