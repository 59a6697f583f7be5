"""Planes streamed to a single-level OME-Zarr 0.5 image."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from pathio.volume.record import Voxel

_CHUNK = (1, 16, 512, 512)


def write_ome_zarr(
    path: str | Path,
    plane: Callable[[int], NDArray[Any]],
    slices: int,
    voxel_um: Voxel,
    channels: Sequence[str],
) -> None:
    """Write `plane(z)`, a (channels, y, x) array, for each slice. The path must not exist."""
    first = plane(0)
    shape = (len(first), slices, *first.shape[1:])
    group = zarr.open_group(path, mode="w-")
    array = group.create_array(
        "0",
        shape=shape,
        chunks=tuple(map(min, _CHUNK, shape)),
        dtype=first.dtype,
        compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
        dimension_names=list("czyx"),
    )
    for start in range(0, slices, _CHUNK[1]):
        slab = range(start, min(start + _CHUNK[1], slices))
        array[:, slab.start : slab.stop] = np.stack([plane(z) for z in slab], axis=1)
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scale = {"type": "scale", "scale": [1.0, *map(float, voxel_um)]}
    window = {"min": 0, "max": float(first.max()), "start": 0, "end": float(first.max())}
    # The description goes last, so an interrupted write never opens as an image.
    ome: dict[str, Any] = {
        "version": "0.5",
        "multiscales": [
            {
                "axes": [{"name": "c", "type": "channel"}, *space],
                "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
            }
        ],
        "omero": {"channels": [{"label": name, "color": "FFFFFF", "window": window} for name in channels]},
    }
    group.attrs["ome"] = ome
