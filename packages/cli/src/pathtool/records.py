"""The base of all that is stored: one declared schema, checked on reading."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from pathtool.errors import PathtoolError
from pathtool.files import write_json
from pathtool.version import VERSION

Json = dict[str, Any]
"""A stored record before it is checked."""
Interval = tuple[float, float]
T = TypeVar("T")


class Record(BaseModel):
    """`record["name"]` gives a field as its JSON file has it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __getitem__(self, name: str) -> Any:
        return self.model_dump(mode="json", include={name})[name]

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Stored(Record):
    """A whole file."""

    format_version: int = 2
    pathtool_version: str = VERSION


def read_stored(path: Path, check: Callable[[Json], T], remedy: str) -> T:
    """`check` brings an older version up to date, and makes the record."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > Stored.model_fields["format_version"].default:
            raise PathtoolError(f"{path}: was written by a newer version. Upgrade pathtool.")
        return check(stored)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise PathtoolError(f"{path}: is damaged ({' '.join(str(error).split())[:160]}). {remedy}") from error
