"""One job over many inputs, where a bad input never stops the rest."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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


def run_each(inputs: Mapping[str, Input], work: Callable[[str, Input], Result], progress: Progress) -> Outcomes[Result]:
    outcomes: Outcomes[Result] = Outcomes()
    with (progress if len(inputs) > 1 else silent)("All inputs", len(inputs)) as advance:
        for name, item in inputs.items():
            try:
                outcomes.done[name] = work(name, item)
            except Exception as error:
                message = explain(error)
                outcomes.failed[name] = message or f"{name}: failed unexpectedly ({error!r}). Please report this."
                log.error("%s", outcomes.failed[name], exc_info=message is None)
            advance(1)
    return outcomes
