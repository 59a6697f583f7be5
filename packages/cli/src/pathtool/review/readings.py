"""What stands for one scan, once later entries have replaced earlier ones."""

from collections.abc import Iterable

from pathtool.review.entries import Entry
from pathtool.review.scans import Scan

_SHARED = ("flag", "patient")
"""One value for all readers."""
_IMPARTIAL = ("patient", "same_image")
"""They tell nothing of a score, or of another reader's opinion."""
_BOOKKEEPING = ("same_image", "overruled")


class Readings:
    def __init__(self, scan: Scan, entries: Iterable[Entry], blind_reader: str | None = None) -> None:
        """A blind reader sees only what they themselves recorded blind."""
        entries = [
            entry
            for entry in entries
            if blind_reader is None or entry.kind in _IMPARTIAL or (entry.blind and entry.is_by(blind_reader))
        ]
        images = set(scan.images)
        for entry in reversed(entries):
            if entry.kind == "same_image" and entry.image in images:
                images.update(entry.value)
        # A verdict is on one model's choice of sections. Everything else is about the tissue.
        self.history = [
            e for e in entries if e.image in images and (e.kind != "verdict" or e.model == scan.result.model_sha256)
        ]
        self._latest = {(e.kind, e.subject, "" if e.kind in _SHARED else e.reader.casefold()): e for e in self.history}
        self.standing = [e for e in self._latest.values() if e.value is not None and e.kind not in _BOOKKEEPING]
        self.earlier = [entry for entry in entries if entry.image not in images and entry.kind in ("grade", "focus")]
        """Labels made when the files were not what they are now, or on slices along another axis."""
        self._axis = scan.image.partition("/")[2]

    def of(self, kind: str) -> list[Entry]:
        return [entry for entry in self.standing if entry.kind == kind]

    def given(self, kind: str) -> list[Entry]:
        """Each reader's last word, even if that took an entry back."""
        return [entry for entry in self._latest.values() if entry.kind == kind]

    @property
    def adoptable(self) -> list[str]:
        return sorted({entry.image for entry in self.earlier if entry.image.partition("/")[2] == self._axis})

    @property
    def graded(self) -> set[int | None]:
        """The slices that have a grade; None for a slide that has."""
        return {entry.slice for entry in self.of("grade")}

    @property
    def patient(self) -> str:
        return next((str(entry.value) for entry in self.of("patient")), "")
