"""A folder under review: its scans, and what is known and recorded about each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pathio import volume_exists
from pathtool.errors import UsageError
from pathtool.results import Specimen
from pathtool.results.result import ENTRIES_FILE, RESULT_FILE
from pathtool.review.entries import Entries, Entry, entries_about
from pathtool.review.known import KnownTable
from pathtool.review.readings import Readings
from pathtool.review.scale import Graded, grade_scale
from pathtool.review.scans import Scan
from pathtool.review.settings import ReviewSettings
from pathtool.review.shelves import RawSlides, StoredResults, folders_of_results, shelf_of
from pathtool.review.suggestions import Suggestion, suggest

if TYPE_CHECKING:
    from pathtool.review.laboratory import Laboratory

Batch = dict[str, list[int | None]]
"""By a scan's id, the slices to label; None for a slide."""


class Replaced(UsageError):
    """A page asked about a scan that the folder no longer holds."""


class ReviewFolder:
    def __init__(self, settings: ReviewSettings) -> None:
        self.settings, self.path = settings, Path(settings.folder).resolve()
        if (self.path / RESULT_FILE).is_file():
            raise UsageError(f"{self.path}: is a single result. Give the folder that holds it, {self.path.parent}.")
        self.entries, self.laboratory = Entries(self.path), self._laboratory()
        self.table = KnownTable(Path(settings.table) if settings.table else None)
        self._shelf = StoredResults(self.path) if self.laboratory else shelf_of(self.path, self.given_mpp)
        if not (scans := self._shelf.scans()) and not self.laboratory:
            inside = " or ".join(map(str, folders_of_results(self.path)[:4]))
            remedy = inside or "the --out of preview, triage run, ihc run or triage sections, or a folder of slides"
            raise UsageError(f"{self.path}: holds no results, sections or slides. Give {remedy}.")
        if not settings.table and any(scan.sections for scan in scans) and (self.path / "labels.csv").is_file():
            self.table = KnownTable(self.path / "labels.csv")
        # Grades given in the browser never reach the table that lies beside them, yet the user takes them for its own.
        beside = self.table.path.resolve().parent if self.table.path else self.path
        self._earlier = Entries(beside) if beside != self.path and (beside / ENTRIES_FILE).is_file() else None
        unscored = any(scan.result.job in ("sections", "preview", "slide") for scan in scans)
        self.blind = (unscored or bool(settings.suggest)) if settings.blind is None else settings.blind
        self._listed: dict[str, Scan] = {}
        self._batch = self._open_batch(settings.suggest) if settings.suggest else None

    def scans(self) -> list[Scan]:
        """Those on the page. Found afresh, since results may still be arriving."""
        scans = [
            scan
            for scan in self._all_scans()
            if (self._batch is None or scan.id in self._batch) and not (self.blind and self.laboratory and scan.mark)
        ]
        self._listed = {scan.id: scan for scan in scans}
        return scans

    def scan(self, scan_id: str) -> Scan:
        if (listed := self._listed.get(scan_id)) and (scan := self._shelf.current(listed)).id == scan_id:
            return scan
        raise Replaced("This result has been replaced or removed. Choose it again in the worklist.")

    def named(self, names: Iterable[str]) -> dict[str, Scan]:
        """Those of the page's scans that have these names."""
        wanted = set(names)
        found = {scan.name: scan for scan in self._listed.values() if scan.name in wanted}
        return found if len(found) == len(wanted) else {s.name: s for s in self.scans() if s.name in wanted}

    def scans_for_export(self) -> list[Scan]:
        """All that entries may be about, those of the review beside the table included."""
        scans, log = self._all_scans(), self.log()
        if isinstance(self._shelf, RawSlides) and {entry.name for entry in log} - self._shelf.paths.keys():
            scans = self._shelf.scans(self._shelf.paths)  # One may have been renamed, and only its content can tell.
        if earlier := self._earlier:
            scans += shelf_of(earlier.path.parent, self.given_mpp).scans({entry.name for entry in earlier.all()})
        return [scan for scan in scans if scan.source or not scan.mark]

    def log(self) -> list[Entry]:
        """The oldest first."""
        if not (earlier := self._earlier):
            return self.entries.all()
        theirs = [replace(entry, name=f"{earlier.path.parent.name}/{entry.name}") for entry in earlier.all()]
        return sorted([*theirs, *self.entries.all()], key=lambda entry: entry.moment)

    def readings(self, scans: Iterable[Scan], reader: str | None = None) -> dict[Scan, Readings]:
        """All that stands, or all that a page may show to `reader`."""
        blind_reader = reader if self.blind else None
        return {scan: Readings(scan, own, blind_reader) for scan, own in entries_about(scans, self.log()).items()}

    def grades(self, named: Sequence[str] = ()) -> tuple[str, ...]:
        """The scale for slices. Raises if what has been graded is not all on it."""
        logs = [_graded(entries) for entries in (self.entries, self._earlier) if entries]
        return grade_scale(named or self.settings.grades, [*logs, *self.table.graded()])

    def specimen(self, scan: Scan, readings: Readings | None = None) -> Specimen:
        """From the table, the laboratory, the run or a reader, and never from a file's name."""
        known = scan.specimen
        if self.table.about(scan.source):
            cells = {column: self.table.cell(scan.source, column) for column in Specimen.model_fields}
            known = known.but(**{column: cell for column, cell in cells.items() if cell})
        return known.but(patient=readings.patient) if readings and readings.patient and not known.patient else known

    def given_mpp(self, slide: Path) -> float | None:
        return self.table.mpp(slide) or self.settings.mpp

    def to_label(self, scan: Scan) -> list[int]:
        """The slices that the reader is asked for, by depth."""
        asked = scan.sections if self._batch is None else self._batch[scan.id]
        return sorted(index for index in asked if index is not None)

    def suggestions(self, count: int) -> list[Suggestion]:
        scans = (scan for scan in self._shelf.scans() if scan.has_model and scan.source and volume_exists(scan.source))
        return suggest({s: [*r.graded, *self.table.labelled(s)] for s, r in self.readings(scans).items()}, count)

    def _all_scans(self) -> list[Scan]:
        recorded = {entry.name for entry in self.entries.all()} if isinstance(self._shelf, RawSlides) else ()
        scans = self._shelf.scans(recorded)
        return self.laboratory.file(scans) if self.laboratory else scans

    def _open_batch(self, count: int) -> Batch:
        """The last one, until all of it has been graded. Each grade changes what would be suggested."""
        kept = self.entries.kept("batch")
        batch: Batch = kept["scans"] if kept and kept["count"] == count else {}
        readings = self.readings(scan for scan in self._shelf.scans() if scan.id in batch)
        if any(set(batch[s.id]) - r.graded - self.table.labelled(s).keys() for s, r in readings.items()):
            return batch
        batch = {}
        for suggestion in self.suggestions(count):
            batch.setdefault(suggestion.scan.id, []).append(suggestion.slice)
        if not batch:
            raise UsageError(
                f"{self.path}: has nothing to suggest. That takes results on unlabelled images, "
                "from a model with several members."
            )
        self.entries.keep("batch", {"count": count, "scans": batch})
        return batch

    def _laboratory(self) -> "Laboratory | None":
        if not self.settings.site:
            return None
        from pathtool.review.laboratory import Laboratory  # Most reviews have no site, and need not wait for this.

        return Laboratory(Path(self.settings.site), self.path)


def _graded(entries: Entries) -> Graded:
    latest = {(e.image, e.subject, e.reader.casefold()): e for e in entries.all() if e.kind == "grade" and e.subject}
    labels = frozenset(entry.value for entry in latest.values() if entry.value is not None)
    return Graded(entries.path, labels, entries.kept("scale") or ())
