"""Entries as the tables and outlines that `triage train` and `ihc train` read."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path

from pathio import PathioError
from pathtool.encoding.reading import needed_options, reading_cells
from pathtool.errors import PathtoolError, UsageError, worded
from pathtool.files import StrPath, whole_folder, write_json
from pathtool.review.cases import Case, find_cases
from pathtool.review.entries import COLUMNS, Entry
from pathtool.review.folder import ReviewFolder
from pathtool.review.known import is_labelled, slice_in
from pathtool.review.readings import Readings
from pathtool.review.sources import source_biopsy, source_slide
from pathtool.tables.paths import path_cell
from pathtool.tables.row import Row
from pathtool.tables.write import write_csv

Cells = dict[str, str]
_TABLES = {
    "volume": ("labels.csv", ("patient", "volume", "slice", "label", "reader")),
    "slide": ("manifest.csv", ("patient", "slide", "ihc_requested", "annotations", "reader")),
}
_SUGGESTIONS = 50


@dataclass(frozen=True)
class Exported:
    rows: dict[Path, int] = field(default_factory=dict)
    """How many each training table has."""
    left_out: list[str] = field(default_factory=list)
    """Which entries are in no table, and why."""

    @property
    def commands(self) -> list[str]:
        jobs = {"labels.csv": "triage", "manifest.csv": "ihc"}
        return [f'pathtool {jobs[table.name]} train "{table}" --out new-model' for table in self.rows]


def export(folder: ReviewFolder, out: StrPath) -> Exported:
    """Write to a new folder, which also gets the whole log and what to label next."""
    if (out := Path(out)).exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out}: already exists, and may hold someone's corrections. Export to a new folder.")
    exported, log = Exported(), folder.entries.all()
    about = folder.entries.about(find_cases(folder.path))
    # Copies of one image share their entries, which count once.
    distinct = {case.image if case.result.input.fingerprint else case.name: case for case in reversed(about)}
    kept = set(distinct.values())
    cases = {case: Readings(case, about[case]) for case in about if case in kept}
    for name in sorted({entry.name for entry in log} - {e.name for entries in about.values() for e in entries}):
        exported.left_out.append(f"{name}: its result is no longer in the folder. Run it again.")
    rows: list[Cells] = []
    replaced: set[Row] = set()
    # The draft lies beside `out`, so relative paths hold for both.
    with whole_folder(out) as draft:
        for case, readings in cases.items():
            exported.left_out.extend(f"{case.name}: {why}" for why in _unused(readings))
            try:
                rows += _case_rows(folder, case, readings, draft)
            except (PathtoolError, PathioError) as error:
                exported.left_out.append(f"{case.name}: {worded(error)}")
            else:
                replaced.update(_replaced(folder, case, readings))
        patients = {case.source: folder.patient(case, readings) for case, readings in cases.items()}
        rows = [*_carried(folder, patients, replaced, draft, exported.left_out), *rows]
        for image, (name, first) in _TABLES.items():
            if mine := [row for row in rows if image in row]:
                header = list(dict.fromkeys([*first, *(column for row in mine for column in row if row[column])]))
                write_csv(draft / name, header, ([row.get(column) for column in header] for row in mine))
                exported.rows[out / name] = len(mine)
        write_csv(draft / "entries.csv", COLUMNS, map(_logged, log))
        suggested = ((s.case.name, s.slice, s.disagreement) for s in folder.suggestions(_SUGGESTIONS))
        write_csv(draft / "label-next.csv", ("name", "slice", "disagreement"), suggested)
    return exported


def _logged(entry: Entry) -> tuple[object, ...]:
    return *astuple(entry)[:-1], json.dumps(entry.value) if isinstance(entry.value, dict | list) else entry.value


def _unused(readings: Readings) -> Iterator[str]:
    if readings.earlier:
        yield f"{len(readings.earlier)} entries were made on an earlier copy of the image. See its page."
    decided = {entry.reader.casefold(): entry.value for entry in readings.of("grade")}
    for reader in sorted({entry.reader for entry in readings.of("focus") if entry.value["state"] == "accepted"}):
        if decided.get(reader.casefold()) != "1":
            yield f"{reader} marked foci, but has not said that the slide needs IHC."


def _case_rows(folder: ReviewFolder, case: Case, readings: Readings, draft: Path) -> list[Cells]:
    if not readings.of("grade") or case.source is None:
        return []
    if not (patient := folder.patient(case, readings)):
        raise PathtoolError("has no patient. Give it on its page, or in a --table.")
    common = {"patient": patient, "slide" if case.is_slide else "volume": path_cell(case.source, draft)}
    common |= _slide_cells(folder, case) if case.is_slide else _volume_cells(case)
    rows = []
    for entry in readings.of("grade"):
        label = {"slice": entry.subject, "label": entry.value}
        if case.is_slide:
            label = {"ihc_requested": entry.value, "annotations": _write_outlines(readings, entry, draft)}
        rows.append(common | label | {"reader": entry.reader, "time": entry.time, "blind": str(int(entry.blind))})
    return rows


def _volume_cells(case: Case) -> Cells:
    with source_biopsy(case) as biopsy:
        return reading_cells(needed_options(biopsy))


def _slide_cells(folder: ReviewFolder, case: Case) -> Cells:
    with source_slide(case) as slide:
        if not (mpp := case.result.settings.mpp):
            raise PathtoolError("has no pixel size. Run it again with --mpp.")
        cells = {"mpp": "" if slide.mpp == tuple(mpp) else str(mpp[0])}
    # Training wants all the rows of a slide to agree in these.
    for row in filter(is_labelled, folder.table.rows.get(slide.path, [])):
        return {column: row.text(column) for column in ("mpp", "case", "block")}
    known = folder.table.rows.get(slide.path, [])
    return cells | {column: row.text(column) for row in known for column in ("case", "block")}


def _write_outlines(readings: Readings, decision: Entry, draft: Path) -> str:
    """The reader's accepted and drawn foci as QuPath GeoJSON. Returns the cell that names the file."""
    reader = decision.reader.casefold()
    foci = [e.value for e in readings.of("focus") if e.reader.casefold() == reader and e.value["state"] == "accepted"]
    if decision.value != "1" or not foci:
        return ""
    features = [
        {
            "type": "Feature",
            "geometry": focus["outline"],
            "properties": {"objectType": "annotation"}
            | ({"classification": {"name": f"Reason {focus['reason']}"}} if focus["reason"] else {}),
        }
        for focus in foci
    ]
    name = f"outlines/{decision.name}.{hashlib.sha256(reader.encode()).hexdigest()[:8]}.geojson"
    write_json(draft / name, {"type": "FeatureCollection", "features": features})
    return name


def _replaced(folder: ReviewFolder, case: Case, readings: Readings) -> Iterator[Row]:
    """The table's rows that their own reader has since graded again, or taken back."""
    graded = {(e.reader.casefold(), int(e.subject) if e.subject else None) for e in readings.grades_given}
    for row in folder.table.rows.get(case.source, []) if case.source else []:
        if (row.text("reader").casefold(), slice_in(row, case)) in graded:
            yield row


def _carried(
    folder: ReviewFolder, patients: dict[Path | None, str], replaced: set[Row], draft: Path, left_out: list[str]
) -> Iterator[Cells]:
    table = folder.table
    for image, rows in table.rows.items():
        for row in (row for row in rows if is_labelled(row) and row not in replaced):
            cells = {column: row.text(column) for column in table.columns if column != "section"}
            cells |= {
                table.image_column: path_cell(image, draft),
                "patient": table.patient(image) or patients.get(image, ""),
            }
            if outlines := row.path("annotations"):
                cells["annotations"] = path_cell(outlines, draft)
            if cells["patient"]:
                yield cells
            else:
                left_out.append(f"{row.table}: row {row.number} has no patient. Fill it in.")
