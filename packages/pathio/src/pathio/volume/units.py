"""Stored lengths to micrometres."""

import math
from collections.abc import Sequence

from pathio.volume.record import Voxel

# Keys are case-folded, which also turns the micro sign into a Greek mu.
_MICROMETRES = {
    name: size
    for size, names in {
        1e-4: "angstrom",
        1e-3: "nm nanometer nanometre",
        1.0: "um \u03bcm \\u00b5m micron micrometer micrometre",
        1e3: "mm millimeter millimetre",
        1e4: "cm centimeter centimetre",
        1e6: "m meter metre",
    }.items()
    for name in names.split()
}


def voxel_in_um(sizes: Sequence[float | None], units: Sequence[str | None], slices: int) -> Voxel | None:
    """A z, y, x voxel size, or None if any part is missing or is no length (such as "pixel")."""
    scales = [_MICROMETRES.get((unit or "").strip().casefold().removesuffix("s")) for unit in units]
    z, y, x = (_length(size, scale) for size, scale in zip(sizes, scales, strict=True))
    if z is None and slices == 1:
        z = y  # A lone plane has no depth step to get wrong.
    return (z, y, x) if z and y and x else None


def _length(size: float | None, scale: float | None) -> float | None:
    return float(size) * scale if size and scale and 0 < float(size) < math.inf else None
