"""How workflows tell their progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[float], None]
Progress = Callable[[str, float], AbstractContextManager[Advance]]
"""`with progress(description, total) as advance:`"""


@contextmanager
def silent(description: str, total: float) -> Iterator[Advance]:
    yield lambda amount: None
