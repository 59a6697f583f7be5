"""Writing OME-Zarr 0.5."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from pathio.volume.record import Voxel

CHUNK = (16, 512, 512)
_COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}


def write_ome_zarr(
    path: str | Path,
    plane: Callable[[int], NDArray[Any]],
    slices: int,
    voxel_um: Voxel,
    channels: Sequence[str],
) -> None:
    """Write `plane(z)`, a (channels, y, x) array, for each slice, as one level. The path must not exist."""
    first = plane(0)
    group = zarr.open_group(path, mode="w-")
    array = create_level(group, 0, (len(first), slices, *first.shape[1:]), first.dtype, CHUNK)
    for start in range(0, slices, CHUNK[0]):
        slab = range(start, min(start + CHUNK[0], slices))
        array[:, slab.start : slab.stop] = np.stack([plane(z) for z in slab], axis=1)
    Description(voxel_um, channels, [(0, first.max())] * len(channels)).write(group)


def create_level(group: Any, level: int, shape: tuple[int, ...], dtype: np.dtype[Any], chunk: Sequence[int]) -> Any:
    return group.create_array(
        str(level),
        shape=shape,
        chunks=tuple(map(min, (1, *chunk), shape)),
        dtype=dtype,
        compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
        dimension_names=list("czyx"),
        config={"write_empty_chunks": True},  # So that a missing one always means a broken copy.
    )


@dataclass(frozen=True)
class Description:
    voxel_um: Voxel | None
    """None is written without units, and so stays unknown."""
    channels: Sequence[str]
    windows: Sequence[tuple[float, float]]
    steps: Sequence[Sequence[int]] = ((1, 1, 1),)
    """For each level, how many voxels of the first make one of its own along z, y and x."""

    def write(self, group: Any) -> None:
        """Last of all, so that an interrupted write never opens as an image."""
        unit, voxel = {"unit": "micrometer"} if self.voxel_um else {}, np.array(self.voxel_um or (1, 1, 1), float)
        axes = [{"name": "c", "type": "channel"}, *({"name": name, "type": "space", **unit} for name in "zyx")]
        datasets = [
            {
                "path": str(level),
                "coordinateTransformations": [
                    {"type": "scale", "scale": [1.0, *(voxel * step).tolist()]},
                    {"type": "translation", "translation": [0.0, *(voxel * np.subtract(step, 1) / 2).tolist()]},
                ],
            }
            for level, step in enumerate(self.steps)
        ]
        channels = [
            {
                "label": name,
                "color": _COLOURS.get(name, "FFFFFF"),
                "active": True,
                "window": {"min": float(low), "max": float(high), "start": float(low), "end": float(high)},
            }
            for name, (low, high) in zip(self.channels, self.windows, strict=True)
        ]
        multiscale = {"name": "image", "axes": axes, "datasets": datasets, "type": "mean"}
        group.attrs["ome"] = {"version": "0.5", "multiscales": [multiscale], "omero": {"channels": channels}}
