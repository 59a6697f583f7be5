"""The package's one error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path


class PathioError(Exception):
    """An input cannot be used. The message names the file, the cause and the remedy."""


Watcher = Callable[[Path], AbstractContextManager[object]]
_watcher: Watcher = nullcontext


def watch_decoding(watcher: Watcher) -> None:
    """Run every decode inside `watcher(path)`, so that a supervising process can tell which file crashed a decoder."""
    global _watcher
    _watcher = watcher


@contextmanager
def decoding(path: str | Path) -> Iterator[None]:
    """Name the file when a third-party decoder fails, whatever it raises."""
    try:
        with _watcher(Path(path)):
            yield
    except PathioError:
        raise
    except Exception as error:
        raise PathioError(
            f"{path}: cannot be read ({type(error).__name__}: {error}). "
            "It may be damaged or only partly copied: copy or export it again."
        ) from error
