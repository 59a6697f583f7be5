"""Decoding spread over the machine's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def on_every_core(work: Callable[[T], None], items: Sequence[T]) -> None:
    """The threads last for one call, so none is left over to hang a forked process."""
    threads = min(usable_cores(), len(items))

    def share(first: int) -> None:
        for item in items[first::threads]:
            work(item)

    if threads == 1:
        share(0)
    elif threads:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(share, range(threads)))
