"""Addresses in object storage, carried in a `Path` like any other input.

`Path` folds the two slashes of `s3://bucket`, and joining or resolving puts folders in front. Both are undone here.
"""

import re
from pathlib import Path
from typing import Any

from pathio.errors import PathioError

_URL = re.compile(r"(?:^|/)(s3|gs|gcs|az|abfss?|https?|memory):/+(.+)")
_DRIVERS = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs", "abfss": "adlfs"}


def url_of(path: str | Path) -> str | None:
    """The address that a path stands for, or None if it is local."""
    found = _URL.search(Path(path).as_posix())
    return f"{found[1]}://{found[2]}" if found and not Path(path).exists() else None


def location(path: str | Path) -> str:
    """What to record of an input: its address, or its resolved path."""
    return url_of(path) or str(Path(path).resolve())


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of an address, and the address as that file system spells it."""
    try:
        from fsspec.core import url_to_fs  # type: ignore[import-untyped]

        system, inner = url_to_fs(url)
    except ImportError as error:
        driver = _DRIVERS.get(url.partition(":")[0], "")
        raise PathioError(
            f"{url}: reading it needs the remote extra. From a checkout of pathtool, run: "
            f'pip install ".[remote]" {driver}'.rstrip()
        ) from error
    return system, inner
