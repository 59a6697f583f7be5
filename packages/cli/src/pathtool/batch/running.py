"""Work on many inputs, where a bad one never stops the rest."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from pathtool.errors import explain
from pathtool.progress import Progress, silent

Input = TypeVar("Input")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcomes(Generic[Result]):
    """By input name: the results, and why the others failed."""

    done: dict[str, Result] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


def run_each(
    inputs: Mapping[str, Input],
    work: Callable[[str, Input], Result],
    progress: Progress,
    scheduler: str | None = None,
    on_failure: Callable[[str, Exception], None] = lambda name, error: None,
) -> Outcomes[Result]:
    """With a Dask `scheduler`, `work` is pickled, and every path that it uses must be absolute."""
    done, failed = {}, {}
    with (progress if len(inputs) > 1 else silent)("All inputs", len(inputs)) as advance:
        for name, result in _attempts(inputs, work, scheduler):
            try:
                done[name] = result()
            except Exception as error:
                failed[name] = failure_message(name, error)
                log.error("%s", failed[name], exc_info=explain(error) is None)
                on_failure(name, error)
            advance(1)
    return Outcomes({n: done[n] for n in inputs if n in done}, {n: failed[n] for n in inputs if n in failed})


def failure_message(name: str, error: Exception) -> str:
    return explain(error) or f"{name}: failed unexpectedly ({error!r}). Please report this."


def _attempts(
    inputs: Mapping[str, Input], work: Callable[[str, Input], Result], scheduler: str | None
) -> Iterator[tuple[str, Callable[[], Result]]]:
    if scheduler is None or not inputs:
        return ((name, partial(work, name, item)) for name, item in inputs.items())
    from pathtool.batch.cluster import as_finished  # Dask is an extra.

    return as_finished(scheduler, inputs, work)
