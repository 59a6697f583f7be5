"""Where a benchmark keeps its generated inputs."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def workspace(description: str | None, **inputs: str) -> Iterator[tuple[Path, argparse.Namespace]]:
    """A temporary folder; or `--keep DIR`, in which a second run finds its inputs and features again."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep inputs, features and results here")
    for name, meaning in inputs.items():
        parser.add_argument(name, type=Path, help=meaning)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder, given
