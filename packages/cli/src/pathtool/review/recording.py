"""From what a page sends to an entry, checked so that whatever is recorded can be trained on."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

from pathio import outline
from pathtool.errors import UsageError
from pathtool.results import VolumeResult
from pathtool.review.case_page import proposed_foci
from pathtool.review.cases import Case, find_cases
from pathtool.review.entries import Entry
from pathtool.review.folder import ReviewFolder
from pathtool.review.images import Images
from pathtool.review.known import BINARY
from pathtool.review.tiles import Tiles
from pathtool.tables.row import BLANKS, identifier_key


def _tidy(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if name.casefold() in BLANKS or not name.isprintable():
        raise ValueError("it must be a name, which a table would not take for an empty cell")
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

    def record(self, case: Case, sent: Submission) -> None:
        subject, value = self._content(case, sent)
        time, blind = datetime.now().astimezone().isoformat(timespec="seconds"), self._folder.blind
        entry = Entry(
            time, sent.reader, case.name, case.image, case.result.model_sha256, blind, sent.kind, subject, value
        )
        self._folder.entries.add(entry)

    def _content(self, case: Case, sent: Submission) -> tuple[str, Any]:
        match sent.kind:
            case "grade":
                return self._grade(case, sent)
            case "focus":
                return self._focus(case, sent)
            case "verdict":
                if self._folder.blind or not isinstance(case.result, VolumeResult):
                    raise UsageError("There is no choice of sections here to agree with.")
                return "", _one_of(sent.value, ("agree", "disagree"))
            case "flag":
                return "", _one_of(sent.value, ("flagged",))
            case "patient":
                return "", self._patient(case, sent.value)
            case "same_image":
                return "", self._folder.readings([case])[case].adoptable

    def _grade(self, case: Case, sent: Submission) -> tuple[str, str | None]:
        if case.is_slide:
            self._images.extent(case)
            return "", _one_of(sent.value, BINARY)
        if sent.slice is None or sent.slice >= self._images.layout(case).n_slices:
            raise UsageError(f"{case.name}: has no slice {sent.slice}.")
        if sent.value and not case.stored_section(sent.slice) and not self._tiles.has_tissue(case, sent.slice):
            raise UsageError(f"Slice {sent.slice} has no tissue to grade.")
        return str(sent.slice), _one_of(sent.value, self.grades)

    def _focus(self, case: Case, sent: Submission) -> tuple[str, dict[str, Any] | None]:
        if not case.is_slide or not sent.focus:
            raise UsageError("Foci are marked on slides, each under an id.")
        if _one_of(sent.value, ("accepted", "rejected")) is None:
            return sent.focus, None
        self._images.extent(case)
        # The outline is stored whole, so that it outlives the result that proposed it.
        entries = self._folder.readings([case], sent.reader)[case].of("focus")
        known = {entry.subject: entry.value["outline"] for entry in entries}
        known |= {} if self._folder.blind else {focus["id"]: focus["outline"] for focus in proposed_foci(case)}
        shape = known.get(sent.focus) or self._drawn(case, sent.points or [])
        return sent.focus, {"state": sent.value, "reason": sent.reason, "outline": shape}

    def _drawn(self, case: Case, points: list[tuple[float, float]]) -> dict[str, Any]:
        height, width = self._images.slide(case).shape
        parts = shapely.get_parts(outline(points) & shapely.box(0, 0, width, height))
        if not (areas := [part for part in parts if part.area >= 1]):
            raise UsageError("The outline encloses none of the slide. Draw round the focus.")
        return dict(shapely.geometry.mapping(shapely.union_all(areas)))

    def _patient(self, case: Case, name: str | None) -> str | None:
        folder = self._folder
        if known := folder.table.patient(case.source) or case.result.patient:
            raise UsageError(f"The table says that this is {known}. Correct it there.")
        others = folder.readings(other for other in find_cases(folder.path) if other.name != case.name)
        for other in folder.table.values("patient") | {readings.patient for readings in others.values()}:
            if name and other != name and identifier_key(other) == identifier_key(name):
                raise UsageError(f"{name} is spelled {other} elsewhere. Spell it one way, or it would count as two.")
        return name


def _one_of(value: str | None, choices: Sequence[str]) -> str | None:
    if value is not None and value not in choices:
        raise UsageError(f"{value} is not one of {', '.join(choices)}.")
    return value
