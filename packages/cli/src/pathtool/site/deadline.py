"""Calls that may never return: a decoder in a loop, or a read from a share that has gone."""

import faulthandler
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from pathtool.errors import PathtoolError

T = TypeVar("T")
_STANDARD_ERROR = 2


def within(seconds: float, what: str, call: Callable[[], T]) -> T:
    """The call's result. If it is late, it is left to itself on its own thread, so it must not touch the ledger."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    # Native code that keeps the interpreter's lock can be stopped only with its process.
    faulthandler.dump_traceback_later(2 * seconds + 60, exit=True, file=_STANDARD_ERROR)
    try:
        thread.start()
        thread.join(seconds)
    finally:
        faulthandler.cancel_dump_traceback_later()
    if not result.done():
        raise PathtoolError(f"{what}: was not done after {seconds:g} seconds, and was given up.")
    return result.result()
