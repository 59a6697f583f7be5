"""The MANIFEST table, checked in full before any long work starts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import shapely

from ihcreq import check_patients
from pathio import Annotation, InputId, PathioError, Slide, identify, open_slide, read_annotations, url_of
from pathtool.encoding.feature_files import FeatureSlide, Signature, check_one_kind, is_feature_file, open_features
from pathtool.encoding.listing import mpp_in
from pathtool.errors import worded
from pathtool.files import StrPath
from pathtool.specimens import Specimen, check_copies, check_issuers, patient_in
from pathtool.tables.read import Table, read_table
from pathtool.tables.row import Row, check_spelling

_REASON = re.compile(r"(?:reason[ _-]?)?([1-8])(?:\W.*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Manifest:
    """A table of slides, and how to understand it."""

    path: StrPath
    mpp: float | None = None
    """For rows that give none."""
    focus_classes: Sequence[str] = ()
    """Which classes of outline are foci, where files hold several."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One slide, from the rows of all its readers."""

    row: Row
    path: Path
    sources: tuple[Path, ...]
    mpp: float | None
    readings: dict[str, bool]
    foci: list[Annotation] = field(default_factory=list)
    signature: Signature | None = None
    """Of a feature file that stands in for the slide."""

    @cached_property
    def identity(self) -> InputId:
        return identify(self.sources)

    @property
    def patient(self) -> str:
        return patient_in(self.row)

    @property
    def requested(self) -> bool:
        """The majority; a tie is a request."""
        return 2 * sum(self.readings.values()) >= len(self.readings)

    @property
    def block(self) -> tuple[str, str]:
        """(case, block). Without their columns, a patient is one case and each slide a block."""
        return f"{self.patient}/{self.row.text('case')}", self.row.text("block") or str(self.path)


def reason_of(annotation: Annotation) -> int | None:
    """Which of the paper's eight reasons an outline's class names, as `3` or `Reason 3`."""
    return int(found[1]) if (found := _REASON.fullmatch(annotation.label.strip())) else None


def read_manifest(manifest: Manifest | StrPath) -> tuple[Table, list[Entry]]:
    manifest = manifest if isinstance(manifest, Manifest) else Manifest(manifest)
    table = read_table(Path(manifest.path), [("patient", "slide", "ihc_requested")])
    check_spelling(table.rows, "patient")
    check_issuers(table.rows)
    slides: dict[Path, list[Row]] = defaultdict(list)
    for row in table.rows:
        row.text("patient", required=True)
        row.yes_no("ihc_requested")
        if path := row.path("slide", required=True):
            slides[path if url_of(path) else path.resolve()].append(row)
    outlines: dict[Row, list[Annotation]] = {}
    entries = [entry for path, rows in slides.items() if (entry := _entry(path, rows, manifest, outlines))]
    _check_outline_classes(outlines, manifest.focus_classes)
    check_one_kind({entry.row: entry.signature for entry in entries})
    table.check()
    check_copies(entries)  # Last, since it may have to read every file.
    table.check()
    return table, entries


def check_classes(entries: Sequence[Entry], fewest: int) -> None:
    check_patients([entry.requested for entry in entries], [entry.patient for entry in entries], fewest)


def _entry(path: Path, rows: list[Row], manifest: Manifest, outlines: dict[Row, list[Annotation]]) -> Entry | None:
    first = rows[0]
    readers: dict[str, Row] = {}
    for row in rows:
        if (earlier := readers.setdefault(row.text("reader").casefold(), row)) is not row:
            row.complain(f"has the same slide as row {earlier.number}. Remove one, or name each one's reader.")
        for column in (*Specimen.model_fields, "mpp", "encoder"):
            if row.text(column) != first.text(column):
                row.complain(f"gives its slide another {column} than row {first.number} does.")
    mpp = mpp_in(first) or manifest.mpp
    readings = {reader: bool(row.yes_no("ihc_requested")) for reader, row in readers.items()}
    try:
        with (open_features if is_feature_file(path) else open_slide)(path, mpp) as slide:
            file = slide.file if isinstance(slide, FeatureSlide) else None
            if slide.mpp is None and (file is None or any(row.text("annotations") for row in rows)):
                if not first.text("mpp"):
                    first.complain(f"{path.name} stores no pixel size. Give it in an mpp column, or with --mpp.")
                return None
            signature = Signature.of(file, first) if file else None
            entry = Entry(first, path, slide.sources, mpp, readings, signature=signature)
            # Outlines on a slide that needed no IHC mark something else.
            for row in (row for row in rows if entry.requested and row.yes_no("ihc_requested")):
                outlines[row] = _outlines(row, slide, manifest.focus_classes)
                entry.foci.extend(found for found in outlines[row] if found not in entry.foci)
    except PathioError as error:
        first.complain(worded(error))
        return None
    return entry


def _outlines(row: Row, slide: Slide, classes: Sequence[str]) -> list[Annotation]:
    path, wanted = row.path("annotations"), {name.casefold() for name in classes}
    found = [a for a in read_annotations(path, slide) if not wanted or a.label.casefold() in wanted] if path else []
    page = shapely.box(0, 0, slide.shape[1], slide.shape[0])
    if path and not found:
        row.complain(f"{path.name} holds no outline of a focus. Check --focus-class, or empty the cell.")
    if path and not all(page.intersects(a.geometry) for a in found):
        row.complain(f"{path.name} has outlines outside its slide. Check that it belongs to {slide.path.name}.")
    # Each part of a multi-part outline is a focus, so that each gets its tile.
    return [
        Annotation(part, a.label) for a in found for part in shapely.get_parts(a.geometry & page) if not part.is_empty
    ]


def _check_outline_classes(outlines: dict[Row, list[Annotation]], chosen: Sequence[str]) -> None:
    """Outlines of, say, both tumour and stroma cannot all be foci."""
    named = {
        "a reason from 1 to 8" if reason_of(a) else a.label.casefold(): row
        for row, found in outlines.items()
        for a in found
        if a.label
    }
    if len(named) > 1 and not chosen:
        list(named.values())[1].complain(
            f"the outlines have several classes ({', '.join(named)}). Name those that are foci with --focus-class."
        )
