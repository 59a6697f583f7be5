"""The one owner of a results folder: what is in it, what is finished, and what may be replaced."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

from pathio import InputId, PathioError, volume_exists
from pathtool.errors import PathtoolError
from pathtool.files import StrPath, check_replaceable, whole_folder
from pathtool.records import Json, read_stored
from pathtool.results import version1
from pathtool.results.kinds import Sections, SlideResult, VolumeResult
from pathtool.results.naming import name_inputs
from pathtool.results.patients import PATIENTS_FOLDER, write_patient_reports
from pathtool.results.preview import Preview
from pathtool.results.result import RESULT_FILE, Input, Origin, Result
from pathtool.results.summaries import write_summaries

KINDS: dict[str, type[Result]] = {
    kind.model_fields["job"].default: kind for kind in (VolumeResult, SlideResult, Sections, Preview)
}
Kind = TypeVar("Kind", bound=Result)


class Kept(PathtoolError):
    """A run was refused because it would have replaced a result that still holds."""


class ResultsFolder:
    def __init__(self, path: StrPath, overwrite: bool = False) -> None:
        self.path, self.overwrite = Path(path).absolute(), overwrite

    def read(self, name: str) -> Result:
        """One that is missing or damaged is a failure."""
        try:
            return self._read(name)
        except FileNotFoundError:
            listed = version1.listed_failures(self.path).get(name)
            why = f"{self.path / name}: its result has been removed. Run its input again."
            return listed or Result(failure=why).at(self.path / name)
        except PathtoolError as error:
            return Result(failure=str(error)).at(self.path / name)

    def results(self) -> dict[str, Result]:
        """By name, from every run into this folder. Failures are among them."""
        found = {file.parent.name: self.read(file.parent.name) for file in self.path.glob(f"[!.]*/{RESULT_FILE}")}
        for name, listed in version1.listed_failures(self.path).items():
            if name not in found or found[name].outcome != "not_assessed":
                found[name] = found.get(name, listed).but(failure=listed.failure)
        return dict(sorted(found.items(), key=lambda item: item[0].casefold()))

    def names(
        self, paths: Iterable[Path], name_of: Callable[[Path], str], identity_of: Callable[[Path], InputId]
    ) -> dict[str, Path]:
        """An input keeps the name that it has here, and takes another's only with `overwrite`."""
        held = {name.casefold(): result.input for name, result in self.results().items() if result.input.path}

        def is_its_own(path: Path, name: str) -> bool:
            with suppress(PathtoolError, PathioError, OSError):
                return identity_of(path).matches(held[name.casefold()].fingerprint)
            return False

        def usable(path: Path, names: list[str]) -> list[str]:
            place = Input.of(path).path
            names = [name for name in names if name.casefold() != PATIENTS_FOLDER]
            own = [name for name in names if held.get(name.casefold(), Input()).path == place]
            return own or [n for n in names if self.overwrite or n.casefold() not in held or is_its_own(path, n)]

        return name_inputs(paths, name_of, usable)

    def finished(self, name: str, kind: type[Kind], origin: Origin, identity: InputId) -> Kind | None:
        """The result already there, if this very input, model and settings made it. Any other is kept from harm."""
        folder = self.path / name
        if self.overwrite or not (folder / RESULT_FILE).is_file():
            check_replaceable(folder, RESULT_FILE, self.overwrite)
            return None
        if (result := self._read(name)).is_provisional:
            return None
        remedy = "Give another --out, or --overwrite to replace it."
        if not identity.matches(result.input.fingerprint):
            raise PathtoolError(f"{folder}: holds the result of another input, or of this one as it was. {remedy}")
        # The model decides whether features are int8. Among the other precisions, only the machine does.
        asked = origin.but(settings=origin.settings.but(precision=result.settings.precision))
        changed = [what for what in ("model_sha256", "settings") if getattr(result, what) != getattr(asked, what)]
        if changed or not isinstance(result, kind):
            raise Kept(f"{folder}: holds a result with another {' and '.join(changed or ['job'])}. {remedy}")
        # It may have moved since, or a table may now say whose it is.
        specimen = {column: cell for column, cell in origin.whose.items() if cell}
        now = result.but(input=self._with_stamps(name, origin.input, identity), failure=None, **specimen)
        if now != result:
            now.write(folder / RESULT_FILE)
        return now

    def writing(self, name: str) -> AbstractContextManager[Path]:
        """A folder to fill and then `seal`. It takes the place of any earlier one, whole."""
        return whole_folder(self.path / name)

    def seal(self, draft: Path, name: str, result: Kind, identity: InputId | None) -> Kind:
        known_as = self._with_stamps(name, result.input, identity) if identity else result.input
        (sealed := result.but(input=known_as)).write(draft / RESULT_FILE)
        return sealed.at(self.path / name)

    def note_failure(self, name: str, failed: Result, report: Callable[[Path], None] = lambda folder: None) -> None:
        """Keep it until the input is next run. Earlier findings are marked as failed, and never replaced."""
        folder = self.path / name
        with suppress(PathtoolError, OSError):  # The failure itself is what the user must be told.
            if (folder / RESULT_FILE).is_file() and not (earlier := self._read(name)).is_provisional:
                earlier.but(failure=failed.failure).write(folder / RESULT_FILE)
            else:
                check_replaceable(folder, RESULT_FILE, overwrite=True)
                with self.writing(name) as draft:
                    report(draft)
                    self.seal(draft, name, failed, None)

    def upgrade(self) -> None:
        """Make results of the failures that version 1 only listed, before its tables are written over."""
        if listed := version1.listed_failures(self.path):
            for name, failed in listed.items():
                if self.read(name).outcome != "not_assessed" or not (self.path / name).exists():
                    self.note_failure(name, failed)
            write_summaries(self.path, list(self.results().values()))

    def summarise(self, fresh: Iterable[Result] = ()) -> None:
        """Write the tables. A `fresh` result takes over from that of the same input under a name that it has left."""
        results = self.results()
        made = {(new.input.fingerprint, new.model_sha256, new.settings): new for new in fresh}
        for name, old in list(results.items()):
            new = made.get((old.input.fingerprint, old.model_sha256, old.settings))
            if new and new.name != name and not volume_exists(Path(old.input.path)):
                stamps = tuple(sorted({*new.input.formerly, *old.input.formerly}))
                new.but(input=new.input.but(formerly=stamps)).write(new.folder / RESULT_FILE)
                shutil.rmtree(results.pop(name).folder)
        write_summaries(self.path, list(results.values()))
        write_patient_reports(self.path, results.values())

    def _read(self, name: str) -> Result:
        def check(stored: Json) -> Result:
            return KINDS[stored["job"]].model_validate(
                version1.migrate(stored) if stored["format_version"] == 1 else stored
            )

        remedy = "Run its input again with --overwrite."
        return read_stored(self.path / name / RESULT_FILE, check, remedy).at(self.path / name)

    def _with_stamps(self, name: str, now: Input, identity: InputId) -> Input:
        """So that readers' entries still find an input whose result was of version 1."""
        earlier = self.read(name).input if (self.path / name).is_dir() else Input()
        if not identity.matches(earlier.fingerprint):
            return now
        return now.but(formerly=tuple(sorted({*earlier.formerly, earlier.fingerprint} - {identity.content})))


def load_results(folder: StrPath) -> dict[str, Result]:
    """All that runs have left in their `out` folder, by name. Failures are among them."""
    if not Path(folder).is_dir():
        raise PathtoolError(f"{folder}: is not a folder. Give the one that a run wrote to.")
    return ResultsFolder(folder).results()
