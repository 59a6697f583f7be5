"""The volumes and slides that a folder holds results or sections for."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pathtool.batch.results import RESULT_FILE, read_result
from pathtool.errors import PathtoolError
from pathtool.tables.read import read_table
from pathtool.triage.sections import section_file

_JOBS = ("triage", "ihc", "sections")
_SUMMARIES = (
    ("summary.csv", "volume", "status", "failed", "message"),
    ("decisions.csv", "slide", "decision", "not_assessed", "reason"),
)


@dataclass(frozen=True, eq=False)
class Case:
    folder: Path
    result: dict[str, Any]
    """Its `result.json`; empty if there is none to use."""
    failure: str = ""
    """Why its last run gave no result."""

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def id(self) -> str:
        """Changes when the result is replaced, so that a page left open cannot record against the new one."""
        identity = (self.name, self.image, self.model, self.settings)
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]

    @property
    def job(self) -> str:
        return str(self.result.get("job", ""))

    @property
    def is_slide(self) -> bool:
        return self.job == "ihc"

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.result.get("settings", {}))

    @property
    def model(self) -> str:
        return str(self.result.get("model_sha256", ""))

    @property
    def source(self) -> Path | None:
        return Path(self.result["input"]["path"]) if self.result else None

    @property
    def fingerprint(self) -> str:
        return str(self.result["input"]["fingerprint"]) if self.result else ""

    @property
    def image(self) -> str:
        """What a label is about: the files, and the axis along which their slices are counted."""
        return f"{self.fingerprint}/{self.settings.get('depth_axis', '')}"

    @property
    def score(self) -> float | None:
        return self.result.get("score" if self.is_slide else "risk")

    @property
    def outcome(self) -> str:
        """request, no_request, scored, unscored (sections to label) or not_assessed."""
        if self.failure:
            return "not_assessed"
        if self.job == "triage":
            return "scored" if self.result["status"] == "scored" else "not_assessed"
        return str(self.result.get("decision", "unscored"))

    def stored_section(self, index: int) -> Path | None:
        file = section_file(self.folder if self.job == "sections" else self.folder / "sections", index)
        return file if file.is_file() else None


def read_case(folder: Path, failure: str = "") -> Case:
    if not (folder / RESULT_FILE).is_file():
        return Case(folder, {}, failure or f"{folder}: its result has been removed. Run its input again.")
    try:
        result = read_result(folder)
    except PathtoolError as error:
        return Case(folder, {}, str(error))
    if result.get("job") not in _JOBS or not {"input", "settings"} <= result.keys():
        return Case(folder, {}, f"{folder / RESULT_FILE}: is damaged. Run its input again with --overwrite.")
    return Case(folder, result, "" if result.get("decision") == "not_assessed" else failure)


def find_cases(folder: Path) -> list[Case]:
    """By name. Inputs that failed are among them: one that is not listed would never be read."""
    failures = dict(_failures(folder))
    names = {file.parent.name for file in folder.glob(f"[!.]*/{RESULT_FILE}")} | failures.keys()
    return [read_case(folder / name, failures.get(name, "")) for name in sorted(names, key=str.casefold)]


def _failures(folder: Path) -> Iterator[tuple[str, str]]:
    for file, name, state, failed, why in _SUMMARIES:
        with suppress(FileNotFoundError, PathtoolError):
            for row in read_table(folder / file, [(name, state, why)]).rows:
                if row.text(state) == failed and row.text(name) == Path(row.text(name)).name:
                    yield row.text(name), row.text(why)
