"""OME-Zarr as a slide."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.holes import find_hole
from pathio.slide.levels import crop_view, is_picture, level_reader
from pathio.slide.record import Slide, believable
from pathio.volume.zarr_image import ZarrImage


def open_zarr_slide(path: Path) -> Slide:
    image = ZarrImage(path)
    views = [image.level(level) for level in range(image.levels)]
    first, shapes = views[0], [view.shape[1:] for view in views]
    if not is_picture(first):
        raise PathioError(
            f"{path}: is {first.n_channels} channels of {first.shape} {first.dtype}, not a slide. Give one RGB plane."
        )
    # A level may be padded, so its scale counts, unless the writer gave every level the same one.
    by_scale = [image.scale(level).get("x", 1) / image.scale(0).get("x", 1) for level in range(image.levels)]
    downsamples = by_scale if len(set(by_scale)) == len(views) else [shapes[0][1] / shape[1] for shape in shapes]
    voxel_um = image.voxel_um(1)
    slide = Slide(
        path=path,
        format="OME-Zarr",
        shape=shapes[0],
        mpp=believable(*voxel_um[1:]) if voxel_um else None,
        downsamples=tuple(downsamples),
        sources=(path,),
        reader=level_reader(shapes, downsamples, lambda level, rows, columns: crop_view(views[level], rows, columns)),
    )
    for view in views:
        channels = {channel: stored for channel in range(view.n_channels) if (stored := view.stored(channel))}
        if hole := find_hole(channels, view.read, _is_stained):
            raise PathioError(f"{path}: looks only partly copied: {hole}. Copy or export it again.")
    return slide


def _is_stained(face: NDArray[Any]) -> NDArray[np.bool_]:
    """Scanners leave out whole tiles of glass, so only tissue that breaks off tells of a loss."""
    return np.asarray((face > 0) & (face < 0.8 * np.iinfo(face.dtype).max))
