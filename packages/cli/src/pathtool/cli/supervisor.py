"""The command's entry: it runs in a child process, and starts again without any input that crashed a decoder.

Every command resumes, so starting again repeats little. Nothing heavy may be imported before the fork.
"""

import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pathio import PathioError, watch_decoding

_CRASHES = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL")
_BOARD_BYTES = 8192


def main() -> None:
    crashed: set[bytes] = set()
    while hasattr(os, "fork"):
        board, (lifeline, held) = mmap.mmap(-1, _BOARD_BYTES), os.pipe()
        if not (child := os.fork()):
            os.close(held)
            _follow_parent(lifeline)
            watch_decoding(_Witness(board, crashed))
            break
        status = _wait_for(child)
        if status >= 0:
            sys.exit(status)
        cause, suspect = signal.Signals(-status).name, board.read().partition(b"\0")[0]
        if cause not in _CRASHES or not suspect or suspect in crashed:
            hint = " The machine may have run out of memory." if cause == "SIGKILL" else ""
            sys.stderr.write(f"Error: stopped by {cause}.{hint} The same command resumes.\n")
            sys.exit(128 - status)
        crashed.add(suspect)
        os.close(lifeline)
        os.close(held)
    from pathtool.cli import app

    app.main()


def _wait_for(child: int) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda received, _: os.kill(child, received))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _follow_parent(lifeline: int) -> None:
    """Die with the parent, even of kill -9; and take Ctrl-C once, though both terminal and parent send it."""
    last = 0.0

    def interrupt(*_: object) -> None:
        nonlocal last
        previous, last = last, time.monotonic()
        if last - previous > 0.5:
            raise KeyboardInterrupt

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    for number, handler in ((signal.SIGINT, interrupt), (signal.SIGTERM, None), (signal.SIGHUP, None)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler or signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


class _Witness:
    """Keeps the file being decoded on a board that the parent can read after a crash."""

    def __init__(self, board: mmap.mmap, crashed: set[bytes]) -> None:
        self._board, self._crashed, self._lock = board, crashed, threading.Lock()
        self._open = [b""]

    @contextmanager
    def __call__(self, path: Path) -> Iterator[None]:
        name = os.fsencode(str(path))[: _BOARD_BYTES - 1]
        if name in self._crashed:
            raise PathioError(f"{path}: crashed its decoder. It is probably damaged: copy or export it again.")
        with self._lock:
            self._open.append(name)
            self._post()
        try:
            yield
        finally:
            with self._lock:
                self._open.remove(name)
                self._post()

    def _post(self) -> None:
        self._board[: len(self._open[-1]) + 1] = self._open[-1] + b"\0"
