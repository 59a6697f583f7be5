"""OME-Zarr as a slide."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.holes import Stored, find_hole
from pathio.slide.downsamples import find_downsamples
from pathio.slide.gaps import Gaps, levels_seen
from pathio.slide.planes import Planes, is_picture
from pathio.slide.record import Slide, believable, check_size
from pathio.volume.axes import NamedAxes
from pathio.volume.zarr_image import ZarrImage


def open_zarr_slide(path: Path) -> Slide:
    image = ZarrImage(path)
    views = [image.level(level) for level in range(image.levels)]
    first = views[0]
    if not is_picture(first):
        raise PathioError(
            f"{path}: is {first.n_channels} channels of {first.shape} {first.dtype}, not a slide. Give one RGB plane."
        )
    check_size(path, first.shape[1:])
    stated = [image.scale(level).get("x", 1) / image.scale(0).get("x", 1) for level in range(image.levels)]
    found = find_downsamples([view.shape[1:] for view in views], [view.chunks[1:] for view in views], stated)
    views, downsamples = [views[level] for level in found], tuple(found.values())
    planes, voxel_um = Planes(views, downsamples, image.labels), image.voxel_um(1)

    def is_stained(face: NDArray[Any]) -> Any:
        """Scanners leave out whole tiles of glass, so only tissue that breaks off tells of a loss."""
        return (face > 0) & (face < 0.8 * 2**planes.bits)

    def gaps(wanted: float) -> Iterator[Gaps]:
        yield from planes.transparent(wanted)
        for level, downsample in levels_seen(downsamples, wanted):
            yield from (_absent(stored, downsample) for stored in _stored(views[level]).values())

    for view in views:
        if hole := find_hole(_stored(view), view.read, is_stained):
            raise PathioError(f"{path}: looks only partly copied: {hole}. Copy or export it again.")
    mpp = believable(*voxel_um[1:]) if voxel_um else None
    return Slide(
        path, "OME-Zarr", first.shape[1:], mpp, downsamples, (path,), planes.read, close=image.close, gaps=gaps
    )


def _stored(view: NamedAxes) -> dict[int, Stored]:
    return {channel: stored for channel in range(min(view.n_channels, 3)) if (stored := view.stored(channel))}


def _absent(stored: Stored, downsample: float) -> Gaps:
    cells = np.ones(stored.counts[1:], bool)
    for _, row, column in stored.indices:
        cells[row : row + 1, column : column + 1] = False
    return Gaps(cells, (stored.side[1] * downsample, stored.side[2] * downsample))
