"""What stands for one case, once later entries have replaced earlier ones."""

from collections.abc import Iterable

from pathtool.review.cases import Case
from pathtool.review.entries import Entry

_SHARED = ("flag", "patient")
"""One value for all readers."""
_IMPARTIAL = ("patient", "same_image")
"""They tell nothing of a score, or of another reader's opinion."""


class Readings:
    def __init__(self, case: Case, entries: Iterable[Entry], blind_reader: str | None = None) -> None:
        """A blind reader sees only what they themselves recorded blind."""
        entries = [
            entry
            for entry in entries
            if blind_reader is None
            or entry.kind in _IMPARTIAL
            or (entry.blind and entry.reader.casefold() == blind_reader.casefold())
        ]
        images = set(case.images)
        for entry in reversed(entries):
            if entry.kind == "same_image" and entry.image in images:
                images.update(entry.value)
        latest = {
            (entry.kind, entry.subject, "" if entry.kind in _SHARED else entry.reader.casefold()): entry
            for entry in entries
            # A verdict is on one model's choice of sections. Everything else is about the tissue.
            if entry.image in images and (entry.kind != "verdict" or entry.model == case.result.model_sha256)
        }
        self.standing = [entry for entry in latest.values() if entry.value is not None and entry.kind != "same_image"]
        self.grades_given = [entry for entry in latest.values() if entry.kind == "grade"]
        """Those since taken back as well."""
        self.earlier = [entry for entry in entries if entry.image not in images and entry.kind in ("grade", "focus")]
        """Labels made when the files were not what they are now, or on slices along another axis."""
        axis = case.image.partition("/")[2]
        self.adoptable = sorted({entry.image for entry in self.earlier if entry.image.partition("/")[2] == axis})

    def of(self, kind: str) -> list[Entry]:
        return [entry for entry in self.standing if entry.kind == kind]

    @property
    def graded_slices(self) -> set[int]:
        return {int(entry.subject) for entry in self.of("grade") if entry.subject}

    @property
    def patient(self) -> str:
        return next((str(entry.value) for entry in self.of("patient")), "")
