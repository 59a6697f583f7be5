"""What every `result.json` holds: the input, all that was applied to it, and whether that failed."""

from pathlib import Path
from typing import Literal, Self

from pydantic import PrivateAttr

from pathio import InputId, ReadOptions, location
from pathtool.errors import printable
from pathtool.records import Record, Stored
from pathtool.specimens import Specimen

RESULT_FILE = "result.json"
ENTRIES_FILE = "review.sqlite"
"""What readers recorded. Beside the result folders, not in one, so that replacing a result leaves it alone."""
Outcome = Literal["request", "no_request", "scored", "unscored", "not_assessed"]


class Input(Record):
    path: str = ""
    fingerprint: str = ""
    """Its content. Empty if it could not be read; in version 1, its stamp."""
    formerly: tuple[str, ...] = ()
    """Stamps under which version 1 knew it, and readers' entries still do."""

    @classmethod
    def of(cls, path: Path, identity: InputId | None = None) -> Self:
        return cls(path=printable(location(path)), fingerprint=identity.content if identity else "")


class Settings(Record):
    """How the input was read, and what was asked for. Each job sets its own."""

    mpp: tuple[float, float] | None = None
    voxel_um: tuple[float, float, float] | None = None
    nuclear: int | None = None
    cytoplasm: int | None = None
    pixels: str | None = None
    depth_axis: int | None = None
    time: int | None = None
    step_um: float | None = None
    """Between the slice numbers of feature files."""
    precision: str | None = None
    top: int | None = None
    min_gap_um: float | None = None
    search: bool | None = None

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(self.voxel_um, self.nuclear, self.cytoplasm, self.depth_axis, self.time)


class Origin(Specimen, Stored):
    input: Input = Input()
    model_sha256: str = ""
    settings: Settings = Settings()


class Result(Origin):
    """Of its own, this class stands for a result that cannot be read."""

    job: str = ""
    warnings: tuple[str, ...] = ()
    failure: str | None = None
    """Why the last run on this input failed. Any findings are from an earlier one, and are not to be relied on."""
    _folder: Path = PrivateAttr(Path())

    @classmethod
    def failed(cls, origin: Origin, why: str) -> Self:
        return cls(**dict(origin), failure=why)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def report(self) -> Path:
        return self._folder / "report.html"

    @property
    def outcome(self) -> Outcome:
        return "not_assessed" if self.failure else "unscored"

    @property
    def urgency(self) -> float | None:
        """The score or risk, if it can be trusted."""
        return None

    @property
    def is_provisional(self) -> bool:
        """Whether it holds no finding that a new run could destroy."""
        return bool(self.failure) and not self.input.fingerprint

    def at(self, folder: Path) -> Self:
        placed = self.model_copy()
        placed._folder = folder
        return placed
