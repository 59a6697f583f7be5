"""What the page is told about one scan. All that a model said is under `model`, which a blind review lacks."""

from contextlib import suppress
from dataclasses import dataclass, replace

from mil3d import evenly_spaced
from pathio import PathioError
from pathtool.errors import PathtoolError, explain, worded
from pathtool.results import VolumeResult
from pathtool.review.findings import Findings, findings_of
from pathtool.review.folder import ReviewFolder
from pathtool.review.images import Extent, Images
from pathtool.review.known import label_in
from pathtool.review.notices import notices_of
from pathtool.review.scale import plain_label
from pathtool.review.scans import Scan


@dataclass(frozen=True)
class ScanPage:
    id: str
    name: str
    is_slide: bool
    extent: Extent | None
    problem: str | None
    """Why its source cannot be shown."""
    stored: list[int]
    """The saved sections that are shown instead."""
    to_label: list[int]
    conventional: list[int]
    notices: list[str]
    model: Findings | None


@dataclass(frozen=True)
class ShownEntry:
    time: str | None
    """None for a row of the table."""
    reader: str
    kind: str
    subject: str
    value: object
    mine: bool = False


@dataclass(frozen=True)
class ShownReadings:
    entries: list[ShownEntry]
    patient: str
    patient_is_given: bool
    """By a table or the laboratory, and not by a reader."""
    earlier: int
    adoptable: bool


def describe_scan(folder: ReviewFolder, images: Images, scan: Scan) -> ScanPage:
    extent, problem, stored, model = None, None, [], None
    try:
        extent = images.extent(scan)
    except (PathtoolError, PathioError) as error:
        problem, stored = worded(error), stored_slices(folder, scan)
        with suppress(PathioError):
            if stored and (extent := images.stored_extent(scan, stored[0])):
                slices = scan.result.slices if isinstance(scan.result, VolumeResult) else max(stored) + 1
                extent = replace(extent, slices=slices, step_um=scan.step_um or 0)
    notices = notices_of(scan, folder.blind)
    try:
        model = None if folder.blind else findings_of(scan)
    except (PathtoolError, OSError) as error:
        notices.append(explain(error) or "")
    count = scan.result.settings.top or 3
    even = evenly_spaced(range(extent.slices), count) if extent and extent.slices and not problem else []
    asked = folder.to_label(scan)
    return ScanPage(scan.id, scan.name, scan.is_slide, extent, problem, stored, asked, even, notices, model)


def stored_slices(folder: ReviewFolder, scan: Scan) -> list[int]:
    """The sections saved with a scan that may be shown. A result's are the model's choice."""
    return [index for index in scan.sections or ([] if folder.blind else scan.chosen) if scan.stored_section(index)]


def describe_readings(folder: ReviewFolder, scan: Scan, reader: str) -> ShownReadings:
    readings = folder.readings([scan], reader)[scan]
    entries = [ShownEntry(e.time, e.reader, e.kind, e.subject, e.value, e.is_by(reader)) for e in readings.standing]
    for index, rows in ({} if folder.blind else folder.table.labelled(scan)).items():
        subject = "" if index is None else str(index)
        entries += [ShownEntry(None, row.text("reader"), "row", subject, plain_label(label_in(row))) for row in rows]
    patient, is_given = folder.specimen(scan, readings).patient, bool(folder.specimen(scan).patient)
    return ShownReadings(entries, patient, is_given, len(readings.earlier), bool(readings.adoptable))
