"""A volume's risk at each depth: `profile.json`, and `profile.csv` as a view of it."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mil3d import is_grazing
from pathtool.records import Stored, read_stored
from pathtool.tables.read import read_table
from pathtool.tables.write import write_csv

_FILE, _TABLE = "profile.json", "profile.csv"
_COLUMNS = ("slice", "depth_um", "risk", "patches", "own_risk", "spread")


class Profile(Stored):
    """By column. `patches` is None where a search did not read the slice, and a risk where it was not scored."""

    slice: list[int]
    depth_um: list[float]
    risk: list[float | None]
    patches: list[int | None]
    own_risk: list[float | None]
    spread: list[float | None]
    grazing: list[bool]

    @classmethod
    def read(cls, folder: Path) -> Self:
        if (folder / _FILE).is_file() or not (folder / _TABLE).is_file():
            return read_stored(folder / _FILE, cls.model_validate, "Run its input again with --overwrite.")
        table = read_table(folder / _TABLE, [_COLUMNS])  # All that version 1 kept.
        columns = {name: [row.number_in(name) for row in table.rows] for name in _COLUMNS}
        table.check()
        grazing = is_grazing(np.array([count or 0 for count in columns["patches"]]))
        return cls.model_validate(columns | {"grazing": grazing.tolist()})

    def write_in(self, folder: Path) -> None:
        self.write(folder / _FILE)
        write_csv(folder / _TABLE, _COLUMNS, zip(*(getattr(self, name) for name in _COLUMNS), strict=True))

    def columns(self) -> dict[str, NDArray[Any]]:
        """With NaN for None."""
        return {name: np.array(getattr(self, name), int if name == "slice" else float) for name in _COLUMNS}
