"""The package's one error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PathioError(Exception):
    """An input cannot be used. The message names the file, the cause and the remedy."""


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Name the file when a third-party decoder fails, whatever it raises."""
    try:
        yield
    except PathioError:
        raise
    except Exception as error:
        raise PathioError(
            f"{path}: cannot be read ({type(error).__name__}: {error}). "
            "It may be damaged or only partly copied: copy or export it again."
        ) from error
