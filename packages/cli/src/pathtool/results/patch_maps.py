"""A result's `patches.npz`: values for each square of tissue, and where it lies."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from pathtool.errors import PathtoolError

PATCHES_FILE = "patches.npz"


def write_patch_maps(folder: Path, patch_um: float, centres_um: NDArray[np.float64], **values: NDArray[Any]) -> None:
    """`centres_um` is (patches, 2), y and x. Each of `values` has a number a patch."""
    (y_um, x_um), (row, column) = centres_um.T, (centres_um // patch_um).astype(np.intp).T
    arrays: dict[str, Any] = {"patch_um": patch_um, "row": row, "column": column, "y_um": y_um, "x_um": x_um, **values}
    np.savez_compressed(folder / PATCHES_FILE, **arrays)


def read_patch_maps(folder: Path, index: int | None = None) -> dict[str, NDArray[Any]]:
    """All of them, or one slice's. Empty if the result has none."""
    path = folder / PATCHES_FILE
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file, np.load(file) as stored:
            mine = stored["slice"] == index if index is not None and "slice" in stored else slice(None)
            found = {name: values[mine] if (values := stored[name]).ndim else values for name in stored.files}
        # Version 1 has only the grid.
        return {um: (found[on] + 0.5) * found["patch_um"] for um, on in (("y_um", "row"), ("x_um", "column"))} | found
    except (BadZipFile, ValueError, EOFError, KeyError) as error:
        raise PathtoolError(f"{path}: is damaged. Run its input again with --overwrite.") from error
