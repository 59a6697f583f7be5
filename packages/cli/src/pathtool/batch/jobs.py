"""The one loop by which a job turns inputs into results."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from pathio import InputId
from pathtool.batch.running import Outcomes, failure_message, run_each
from pathtool.errors import UsageError
from pathtool.progress import Progress
from pathtool.results import Input, Origin, Result, ResultsFolder, Specimen
from pathtool.results.folder import Kept

How = TypeVar("How")
Kind = TypeVar("Kind", bound=Result)


class Job(ABC, Generic[How, Kind]):
    """`How` is what a table's row or the options say about reading one input."""

    takes: ClassVar[str]

    @abstractmethod
    def name_of(self, path: Path) -> str: ...

    @abstractmethod
    def identify(self, path: Path, how: How) -> InputId: ...

    @abstractmethod
    def produce(self, results: ResultsFolder, name: str, path: Path, how: How, specimen: Specimen) -> Kind:
        """Write its result, unless that is finished."""

    @abstractmethod
    def fail(self, results: ResultsFolder, name: str, origin: Origin, error: Exception, why: str) -> None:
        """Give `results` the failure to note."""

    def attempt(self, results: ResultsFolder, name: str, path: Path, how: How, specimen: Specimen) -> Kind:
        """One input. A failure is recorded, and raised."""
        try:
            return self.produce(results, name, path, how, specimen)
        except Exception as error:
            self._note(results, name, path, specimen, error)
            raise

    def run_all(
        self,
        inputs: Mapping[Path, tuple[How, Specimen]],
        results: ResultsFolder,
        progress: Progress,
        scheduler: str | None = None,
    ) -> Outcomes[Kind]:
        if not inputs:
            raise UsageError(f"There are no inputs. Name a {self.takes}, or a folder of them.")
        results.upgrade()
        named = results.names(inputs, self.name_of, lambda path: self.identify(path, inputs[path.absolute()][0]))
        work = {name: (path, *inputs[path.absolute()]) for name, path in named.items()}

        def note(name: str, error: Exception) -> None:
            self._note(results, name, named[name], work[name][2], error)

        outcomes = run_each(work, lambda name, item: self.produce(results, name, *item), progress, scheduler, note)
        results.summarise(outcomes.done.values())
        return outcomes

    def _note(self, results: ResultsFolder, name: str, path: Path, specimen: Specimen, error: Exception) -> None:
        if not isinstance(error, Kept | UsageError):
            self.fail(
                results, name, Origin(input=Input.of(path), **dict(specimen)), error, failure_message(name, error)
            )
