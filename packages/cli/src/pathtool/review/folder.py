"""A folder under review: its cases, and what is known and recorded about each."""

from collections.abc import Iterable
from pathlib import Path

from pathio import volume_exists
from pathtool.errors import UsageError
from pathtool.results import ResultsFolder
from pathtool.results.result import RESULT_FILE
from pathtool.review.cases import Case, find_cases
from pathtool.review.entries import Entries
from pathtool.review.known import KnownTable, grade_scale
from pathtool.review.readings import Readings
from pathtool.review.settings import ReviewSettings
from pathtool.review.suggestions import Suggestion, suggest


class Replaced(UsageError):
    """A page asked about a case that the folder no longer holds."""


class ReviewFolder:
    def __init__(self, settings: ReviewSettings) -> None:
        self.settings, self.path = settings, Path(settings.folder).resolve()
        self._listed: dict[str, Case] = {}
        self._suggested: dict[str, list[int | None]] | None = None
        cases = self.cases()
        if (not cases and not (settings.site and self.path.is_dir())) or (self.path / RESULT_FILE).is_file():
            raise UsageError(self._nothing_here())
        sections = any(case.sections for case in cases)
        own_table = self.path / "labels.csv" if sections and (self.path / "labels.csv").is_file() else None
        self.table = KnownTable(Path(settings.table) if settings.table else own_table)
        self.entries = Entries(self.path)
        self.blind = (sections or bool(settings.suggest)) if settings.blind is None else settings.blind
        if settings.suggest:
            self._suggested = self._batch(settings.suggest)

    def cases(self) -> list[Case]:
        """Read afresh, since results may still be arriving."""
        cases = [case for case in find_cases(self.path) if self._suggested is None or case.name in self._suggested]
        self._listed = {case.id: case for case in cases}
        return cases

    def case(self, case_id: str) -> Case:
        if (listed := self._listed.get(case_id)) and (
            case := Case(ResultsFolder(self.path).read(listed.name))
        ).id == case_id:
            return case
        raise Replaced("This result has been replaced or removed. Choose it again in the worklist.")

    def readings(self, cases: Iterable[Case], reader: str | None = None) -> dict[Case, Readings]:
        """All that stands, or all that a page may show to `reader`."""
        blind_reader = reader if self.blind else None
        return {case: Readings(case, entries, blind_reader) for case, entries in self.entries.about(cases).items()}

    def grades(self) -> tuple[str, ...]:
        recorded = (e.value for r in self.readings(find_cases(self.path)).values() for e in r.of("grade") if e.subject)
        return grade_scale(self.settings.grades, self.table, recorded)

    def patient(self, case: Case, readings: Readings) -> str:
        """From the table or from a reader, and never from a file's name."""
        return self.table.patient(case.source) or case.result.patient or readings.patient

    def to_label(self, case: Case) -> list[int]:
        """The slices that the reader is asked for, by depth."""
        asked = case.sections if self._suggested is None else self._suggested[case.name]
        return sorted(index for index in asked if index is not None)

    def suggestions(self, count: int) -> list[Suggestion]:
        labelled: dict[Case, list[int | None]] = {}
        for case, readings in self.readings(
            c for c in find_cases(self.path) if c.source and volume_exists(c.source)
        ).items():
            labelled[case] = [int(entry.subject) if entry.subject else None for entry in readings.of("grade")]
            labelled[case] += self.table.labelled(case)
        return suggest(labelled, count)

    def _batch(self, count: int) -> dict[str, list[int | None]]:
        batch: dict[str, list[int | None]] = {}
        for suggestion in self.suggestions(count):
            batch.setdefault(suggestion.case.name, []).append(suggestion.slice)
        if not batch:
            raise UsageError(
                f"{self.path}: has nothing to suggest. That takes results on unlabelled images, "
                "from a model with several members."
            )
        return batch

    def _nothing_here(self) -> str:
        if (self.path / RESULT_FILE).is_file():
            return f"{self.path}: is a single result. Give the folder that holds it, {self.path.parent}."
        files = [file for depth in (1, 2) for file in self.path.glob(f"{'[!.]*/' * (depth + 1)}{RESULT_FILE}")]
        inside = " or ".join(sorted({str(file.parent.parent) for file in files})[:4])
        remedy = f"Give {inside}." if inside else "Give the --out of triage run, ihc run or triage sections."
        return f"{self.path}: holds no results or sections. {remedy}"
