"""Entries as the tables and outlines that `triage train` and `ihc train` read."""

import hashlib
import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path

from pathio import PathioError
from pathtool.encoding.reading import needed_options, reading_cells
from pathtool.errors import PathtoolError, UsageError, worded
from pathtool.files import StrPath, whole_folder
from pathtool.results.geojson import annotation, write_annotations
from pathtool.review.entries import COLUMNS, Entry, entries_about
from pathtool.review.folder import ReviewFolder
from pathtool.review.known import label_in
from pathtool.review.merging import EarlierExports, merge
from pathtool.review.readings import Readings
from pathtool.review.scale import SEPARATOR, high_risk_choices, is_binary, plain_label
from pathtool.review.scans import Scan
from pathtool.review.sources import source_biopsy, source_slide
from pathtool.tables.paths import path_cell
from pathtool.tables.row import Row
from pathtool.tables.write import write_csv, write_rows

Cells = dict[str, str]
_TABLES = {
    "volume": ("triage", "labels.csv", ("patient", "volume", "slice", "label", "reader")),
    "slide": ("ihc", "manifest.csv", ("patient", "slide", "ihc_requested", "annotations", "reader")),
}
_SUGGESTIONS = 50


@dataclass(frozen=True)
class Exported:
    rows: dict[Path, int] = field(default_factory=dict)
    """How many each training table has."""
    commands: dict[str, str] = field(default_factory=dict)
    """Each command that trains on one, and the words that introduce it."""
    conflicts: list[str] = field(default_factory=list)
    """Where labels differed, and what became of them."""
    left_out: list[str] = field(default_factory=list)
    """Which entries are in no table, and why."""


def export(folder: ReviewFolder, out: StrPath) -> Exported:
    """Write to a new folder, which also gets the whole log and what to label next."""
    if (out := Path(out)).exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out}: already exists, and may hold someone's corrections. Export to a new folder.")
    exported, log, scale = Exported(), folder.log(), folder.grades()
    about = entries_about(folder.scans_for_export(), log)
    found = {entry.name for entries in about.values() for entry in entries}
    for name in sorted({entry.name for entry in log if entry.kind in ("grade", "focus")} - found):
        exported.left_out.append(f"{name}: is no longer in the folder. Put it back, or run it again.")
    earlier = folder.entries.kept("exports") or []
    # The draft lies beside `out`, so relative paths hold for both.
    with whole_folder(out) as draft:
        gathered = _Rows(folder, draft, scale, EarlierExports(folder.path / table for table in earlier), exported)
        for scan in _distinct(folder, list(about)):
            gathered.add(scan, Readings(scan, about[scan]))
        rows = [*gathered.carried(), *gathered.graded]
        for image, (job, name, first) in _TABLES.items():
            if mine := [row for row in rows if row.get(image)]:
                write_rows(draft / name, [{key: cell for key, cell in row.items() if cell} for row in mine], first)
                exported.rows[out / name] = len(mine)
                choices = high_risk_choices(scale, (row["label"] for row in mine)) if job == "triage" else []
                exported.commands.update(_commands(job, out / name, choices))
        write_csv(draft / "entries.csv", COLUMNS, map(_logged, log))
        suggested = ((s.scan.name, s.slice, s.disagreement) for s in folder.suggestions(_SUGGESTIONS))
        write_csv(draft / "label-next.csv", ("name", "slice", "disagreement"), suggested)
    with suppress(PathtoolError):  # A review that may only be read can still be exported.
        if log:
            folder.entries.keep("exports", [*earlier, *(path_cell(table, folder.path) for table in exported.rows)])
    return exported


def _distinct(folder: ReviewFolder, scans: Sequence[Scan]) -> list[Scan]:
    """Copies of one image share their entries, which count once: for the copy that the table has, or the first."""
    kept: dict[str, Scan] = {}
    for scan in sorted(scans, key=lambda scan: not folder.table.about(scan.source)):
        kept.setdefault(scan.image if scan.result.input.fingerprint else scan.name, scan)
    return sorted(kept.values(), key=lambda scan: scan.name.casefold())


class _Rows:
    """Gathers the rows of both tables."""

    def __init__(
        self, folder: ReviewFolder, draft: Path, scale: Sequence[str], earlier: EarlierExports, exported: Exported
    ) -> None:
        self._folder, self._draft, self._earlier, self._exported = folder, draft, earlier, exported
        self._scale = "" if is_binary(scale) else SEPARATOR.join(scale)
        self._dropped: set[Row] = set()
        self._shared: dict[Path | None, Cells] = {}
        """The cells in which training wants all the rows of an image to agree."""
        self.graded: list[Cells] = []

    def add(self, scan: Scan, readings: Readings) -> None:
        folder, exported = self._folder, self._exported
        specimen = folder.specimen(scan, readings)
        self._shared[scan.source] = specimen.whose
        exported.left_out.extend(f"{scan.name}: {why}" for why in _unused(readings))
        try:
            common = self._common_cells(scan) if readings.of("grade") else {}
        except (PathtoolError, PathioError) as error:
            exported.left_out.append(f"{scan.name}: {worded(error)}")
            return
        rows = folder.table.labelled(scan)
        for index in dict.fromkeys(grade.slice for grade in readings.given("grade")):
            merged = merge(scan, readings, index, rows[index], self._earlier)
            place = scan.name if index is None else f"{scan.name}, slice {index}"
            exported.conflicts.extend(f"{place}: {conflict}" for conflict in merged.conflicts)
            self._dropped.update(merged.dropped)
            for grade, label, row in merged.grades:
                cells = (self._cells(row) if row else {}) | common | self._shared[scan.source]
                cells |= {"reader": grade.reader, "time": grade.time, "blind": str(int(grade.blind))}
                self.graded.append(cells | self._label_cells(scan, readings, grade, label))

    def carried(self) -> Iterator[Cells]:
        """The table's labelled rows that no grade has replaced."""
        for image, rows in self._folder.table.rows.items():
            for row in (row for row in rows if label_in(row) and row not in self._dropped):
                shared = self._shared.get(image) or {"patient": self._folder.table.cell(image, "patient")}
                if shared["patient"]:
                    yield self._cells(row) | shared
                else:
                    self._exported.left_out.append(f"{row.table}: row {row.number} has no patient. Fill it in.")

    def _cells(self, row: Row) -> Cells:
        table = self._folder.table
        paths = {column: path for column in (table.image_column, "annotations") if (path := row.path(column))}
        cells = {column: row.text(column) for column in table.columns if column != "section"}
        return cells | {column: path_cell(path, self._draft) for column, path in paths.items()}

    def _common_cells(self, scan: Scan) -> Cells:
        if not self._shared[scan.source]["patient"]:
            raise PathtoolError("has no patient. Give it on its page, or in a --table.")
        if not scan.is_slide:
            with source_biopsy(scan) as biopsy:
                assert scan.source
                return {"volume": path_cell(scan.source, self._draft), **reading_cells(needed_options(biopsy))}
        with source_slide(scan) as slide:
            assert scan.source
            given = self._folder.given_mpp(scan.source)
            if not (mpp := scan.result.settings.mpp or (given and (given, given))):
                raise PathtoolError("has no pixel size. Give it with --mpp.")
            own = "" if slide.mpp == mpp else str(mpp[0])
        known = (row.text("mpp") for row in self._folder.table.labelled(scan)[None])
        self._shared[scan.source]["mpp"] = next(filter(None, known), own)
        return {"slide": path_cell(scan.source, self._draft)}

    def _label_cells(self, scan: Scan, readings: Readings, grade: Entry, label: str) -> Cells:
        if not scan.is_slide:
            return {"slice": grade.subject, "depth_um": "", "label": label, "scale": self._scale}
        if not (judged := [entry.value for entry in readings.given("focus") if entry.is_by(grade.reader)]):
            return {"ihc_requested": label}
        foci = [focus for focus in judged if focus and focus["state"] == "accepted" and plain_label(label) == "1"]
        mark = hashlib.sha256(f"{grade.reader.casefold()} {scan.image}".encode()).hexdigest()[:8]
        if file := foci and f"outlines/{scan.name}.{mark}.geojson":
            classed = (annotation(f["outline"], f"Reason {f['reason']}" if f["reason"] else "") for f in foci)
            write_annotations(self._draft / file, classed)
        return {"ihc_requested": label, "annotations": file or ""}


def _commands(job: str, table: Path, high_risk: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    command = ["pathtool", job, "train", str(table), "--out", str(table.parent / "model")]
    for labels in high_risk:
        options = (word for label in labels for word in ("--high-risk", label))
        yield shlex.join([*command, *options]), f"To train with {' and '.join(labels)} as high risk:"
    if not high_risk:
        yield shlex.join(command), f"To train on {table.name}:"


def _logged(entry: Entry) -> tuple[object, ...]:
    return *astuple(entry)[:-1], json.dumps(entry.value) if isinstance(entry.value, dict | list) else entry.value


def _unused(readings: Readings) -> Iterator[str]:
    if readings.earlier:
        yield f"{len(readings.earlier)} entries were made on an earlier copy of the image. See its page."
    for reader in sorted({entry.reader for entry in readings.of("focus") if entry.value["state"] == "accepted"}):
        if not any(grade.is_by(reader) and grade.value == "1" for grade in readings.of("grade")):
            yield f"{reader} marked foci, but has not said that the slide needs IHC."
