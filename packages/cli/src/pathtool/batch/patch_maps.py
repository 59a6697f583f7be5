"""A result's `patches.npz`: values for each square of an input's grid of patches."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PATCHES_FILE = "patches.npz"


def write_patch_maps(folder: Path, patch_um: float, positions: NDArray[np.intp], **values: NDArray[Any]) -> None:
    """`positions` is (patches, 2), row and column. Each of `values` has a number a patch."""
    arrays: dict[str, Any] = {"patch_um": patch_um, "row": positions[:, 0], "column": positions[:, 1], **values}
    np.savez_compressed(folder / PATCHES_FILE, **arrays)
