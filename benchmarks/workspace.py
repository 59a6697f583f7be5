"""Where a benchmark keeps its generated inputs, and how it times things."""

import argparse
import subprocess
import sys
import tempfile
import time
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


def timed(work):
    """What `work()` returns, and the seconds it took."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def measure(name, *arguments):
    """Print a command's time and peak memory. A small parent runs it, since a child starts with its parent's peak."""
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", script, "pathtool", *map(str, arguments)]
    ran, seconds = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if ran.returncode:
        sys.exit(ran.stderr)
    print(f"{name:44} {seconds:6.2f} s {int(ran.stdout) / 1e6:5.2f} GB", flush=True)
    return seconds
