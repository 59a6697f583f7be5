"""Which slices are a slice's neighbours. Offsets are micrometres, never slice counts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError

MISSING = -1
_UNRESOLVED_UM = 2.0
"""Half of what light-sheet optics resolve in depth."""


def window_offsets(neighbours: int = 2, reach_um: float = 80.0) -> NDArray[np.float64]:
    """The paper's window: `neighbours` (its m) evenly spaced slices on each side, out to `reach_um`."""
    if neighbours < 0 or not reach_um > 0:
        raise Mil3dError(f"neighbours must be 0 or more and reach_um above 0, not {neighbours} and {reach_um}.")
    return np.arange(-neighbours, neighbours + 1, dtype=np.float64) * reach_um / max(neighbours, 1)


def window_indices(depths_um: ArrayLike, offsets_um: Sequence[float] | NDArray[np.float64]) -> NDArray[np.intp]:
    """(slices, offsets): the slice nearest each offset from each slice, or `MISSING`.

    A slice serves an offset if it is within half the usual step between slices, and nearer to that offset
    than to the next. So windows never wrap or clamp at the ends, and never hold one slice twice.
    """
    depths, offsets = np.asarray(depths_um, np.float64), np.asarray(offsets_um, np.float64)
    if depths.ndim != 1 or not np.isfinite(depths).all() or (np.diff(depths) <= 0).any():
        raise Mil3dError("depths_um must be one rising list of numbers, a depth for each slice.")
    step = np.median(np.diff(depths)) if len(depths) > 1 else 0.0
    tolerance = min(step / 2 + 1e-6, np.diff(offsets).min(initial=np.inf) / 2 - 1e-6)
    targets = depths[:, np.newaxis] + offsets
    nearest = np.searchsorted((depths[1:] + depths[:-1]) / 2, targets)
    return np.where(np.abs(depths[nearest] - targets) <= tolerance, nearest, MISSING)


def with_stand_ins(
    windows: NDArray[np.intp], depths_um: NDArray[np.float64], read: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Each neighbour that was not read replaced by the slice next to it, if that was and looks the same."""
    stand_in = np.arange(len(read))
    alike = np.diff(depths_um) <= _UNRESOLVED_UM
    stand_in[1:] -= alike & ~read[1:] & read[:-1]
    stand_in[:-1] += alike & ~read[stand_in[:-1]] & read[1:]
    replaced = np.where(windows == MISSING, MISSING, stand_in[windows])
    replaced[:, windows.shape[1] // 2] = np.arange(len(read))
    return replaced
