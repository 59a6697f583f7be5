"""From what a page sends to an entry, checked so that whatever is recorded can be trained on."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

from pathio import outline
from pathtool.errors import UsageError
from pathtool.results import VolumeResult
from pathtool.review.entries import Entry
from pathtool.review.findings import proposed_foci
from pathtool.review.folder import ReviewFolder
from pathtool.review.images import Images
from pathtool.review.known import label_in
from pathtool.review.scale import BINARY, plain_label
from pathtool.review.scans import Scan
from pathtool.review.tiles import Tiles
from pathtool.tables.row import BLANKS, identifier_key


def _tidy(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if name.casefold() in BLANKS or not name.isprintable():
        raise ValueError(f"{name} cannot be a name: a table would take it for an empty cell, or could not hold it")
    return name


Name = Annotated[str, Field(max_length=100), AfterValidator(_tidy)]


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid")
    reader: Name


class Submission(Signed):
    kind: Literal["grade", "verdict", "focus", "flag", "patient", "same_image"]
    value: Name | None = None
    """None takes the entry back."""
    slice: Annotated[int, Field(ge=0)] | None = None
    focus: Annotated[str, Field(pattern=r"^[0-9a-z-]{1,40}$")] | None = None
    reason: Annotated[int, Field(ge=1, le=8)] | None = None
    points: Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=3, max_length=20_000)] | None = None
    """A drawn outline: x, y in full-resolution pixels."""


class Recorder:
    def __init__(self, folder: ReviewFolder, images: Images, tiles: Tiles) -> None:
        self._folder, self._images, self._tiles, self.grades = folder, images, tiles, folder.grades()

    def record(self, scan: Scan, sent: Submission) -> None:
        subject, value = self._content(scan, sent)
        time, blind = datetime.now().astimezone().isoformat(timespec="milliseconds"), self._folder.blind
        entry = Entry(
            time, sent.reader, scan.name, scan.image, scan.result.model_sha256, blind, sent.kind, subject, value
        )
        if entry.kind == "grade" and entry.value is not None:
            self._note_context(scan, entry)
        self._folder.entries.add(entry)

    def _note_context(self, scan: Scan, grade: Entry) -> None:
        """What a later export needs to know of a grade: its scale, and the table's labels that it came after."""
        folder = self._folder
        if grade.slice is not None and folder.entries.kept("scale") != list(self.grades):
            folder.entries.keep("scale", folder.grades(self.grades))  # Another server may be using another.
        met = {plain_label(label_in(row)) for row in folder.table.labelled(scan)[grade.slice]}
        if others := sorted(met - {plain_label(grade.value)}):
            folder.entries.add(replace(grade, kind="overruled", value=others))

    def _content(self, scan: Scan, sent: Submission) -> tuple[str, Any]:
        match sent.kind:
            case "grade":
                return self._grade(scan, sent)
            case "focus":
                return self._focus(scan, sent)
            case "verdict":
                if self._folder.blind or not isinstance(scan.result, VolumeResult):
                    raise UsageError("There is no choice of sections here to agree with.")
                return "", _one_of(sent.value, ("agree", "disagree"))
            case "flag":
                return "", _one_of(sent.value, ("flagged",))
            case "patient":
                return "", self._patient(scan, sent.value)
            case "same_image":
                return "", self._folder.readings([scan])[scan].adoptable

    def _grade(self, scan: Scan, sent: Submission) -> tuple[str, str | None]:
        if scan.is_slide:
            self._images.extent(scan)
            return "", _one_of(sent.value, BINARY)
        if sent.slice is None or sent.slice >= self._images.layout(scan).n_slices:
            raise UsageError(f"{scan.name}: has no slice {sent.slice}.")
        if sent.value and not scan.stored_section(sent.slice) and not self._tiles.has_tissue(scan, sent.slice):
            raise UsageError(f"Slice {sent.slice} has no tissue to grade.")
        return str(sent.slice), _one_of(sent.value, self.grades)

    def _focus(self, scan: Scan, sent: Submission) -> tuple[str, dict[str, Any] | None]:
        if not scan.is_slide or not sent.focus:
            raise UsageError("Foci are marked on slides, each under an id.")
        if _one_of(sent.value, ("accepted", "rejected")) is None:
            return sent.focus, None
        self._images.extent(scan)
        # The outline is stored whole, so that it outlives the result that proposed it.
        history = self._folder.readings([scan], sent.reader)[scan].history
        known = {entry.subject: entry.value["outline"] for entry in history if entry.kind == "focus" and entry.value}
        known |= {} if self._folder.blind else {focus.id: focus.outline for focus in proposed_foci(scan)}
        shape = known.get(sent.focus) or self._drawn(scan, sent.points or [])
        return sent.focus, {"state": sent.value, "reason": sent.reason, "outline": shape}

    def _drawn(self, scan: Scan, points: list[tuple[float, float]]) -> dict[str, Any]:
        height, width = self._images.slide(scan).shape
        parts = shapely.get_parts(outline(points) & shapely.box(0, 0, width, height))
        if not (areas := [part for part in parts if part.area >= 1]):
            raise UsageError("The outline encloses none of the slide. Draw round the focus.")
        return dict(shapely.geometry.mapping(shapely.union_all(areas)))

    def _patient(self, scan: Scan, name: str | None) -> str | None:
        folder = self._folder
        if known := folder.specimen(scan).patient:
            raise UsageError(f"The records say that this is {known}. Correct it there.")
        others = folder.readings(other for other in folder.scans() if other.name != scan.name)
        for other in folder.table.values("patient") | {folder.specimen(*pair).patient for pair in others.items()}:
            if name and other != name and identifier_key(other) == identifier_key(name):
                raise UsageError(f"{name} is spelled {other} elsewhere. Spell it one way, or it would count as two.")
        return name


def _one_of(value: str | None, choices: Sequence[str]) -> str | None:
    if value is not None and value not in choices:
        raise UsageError(f"{value} is not one of {', '.join(choices)}.")
    return value
