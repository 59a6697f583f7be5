"""BigDataViewer's HDF5 file."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.holes import hole_finder
from pathio.volume.bdv_setups import Setups
from pathio.volume.hdf5 import check_datasets, read_datasets, stored_chunks
from pathio.volume.record import Region, Volume, time_series


def open_bdv(path: Path, xml: Path | None = None) -> Volume:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(h5py.File(path, "r"))
        times = _numbered(file, "t")
        if not times and "coords" in file:
            raise PathioError(
                f"{path}: holds a slide's tiles or features, not an image. Give it where feature files are taken."
            )
        if not times:
            raise PathioError(f"{path}: is HDF5, but not BigDataViewer's. Export it as OME-Zarr or TIFF.")
        volume = time_series(lambda time: _time_point(path, xml, file, times[time]), len(times))
        parts = {Path(cells.file.filename) for time in times for cells in _cells(path, file, time).values()}
        return replace(volume, sources=tuple(sorted({*volume.sources, *parts})), close=on_failure.pop_all().close)


def _time_point(path: Path, xml: Path | None, file: Any, time: str) -> Volume:
    names, cells = zip(*_cells(path, file, time).items(), strict=True)
    setups = Setups(path, xml, [int(name[1:]) for name in names])
    setups.check_fused([dataset.shape for dataset in cells])
    check_datasets(path, cells)
    dtype = cells[0].dtype
    declared = file[names[0]].attrs.get("dataType") if names[0] in file else None
    if dtype.str[1:] == "i2" and declared not in ("int16", b"int16"):
        # BigDataViewer keeps uint16 bits in an int16 dataset; a cast would lose all above 32767.
        dtype = np.dtype(f"{dtype.byteorder}u2")

    def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
        return np.asarray(read_datasets([cells[channel] for channel in channels], region).view(dtype))

    pixels = Volume(
        path=setups.path,
        format="BigDataViewer",
        shape=cells[0].shape,
        dtype=dtype,
        channels=names,
        voxel_um=None,
        levels=len(file[time][names[0]]),
        chunks=cells[0].chunks or (1, 1, cells[0].shape[2]),
        sources=(path,),
        reader=read,
        find_hole=hole_finder(lambda channel: stored_chunks(cells[channel], cells[0].shape), read),
    )
    return setups.describe(pixels, int(time[1:]))


def _cells(path: Path, file: Any, time: str) -> dict[str, Any]:
    """Each setup's voxels at full resolution."""
    views = _follow(path, file, time)
    return {name: _follow(path, views, name, "0", "cells") for name in _numbered(views, "s")}


def _numbered(group: Any, prefix: str) -> list[str]:
    return sorted((name for name in group if re.fullmatch(rf"{prefix}\d+", name)), key=lambda name: int(name[1:]))


def _follow(path: Path, group: Any, *names: str) -> Any:
    for name in names:
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink) and group.get(name) is None:
            raise PathioError(
                f"{path}: keeps its pixels in {link.filename}, which is missing. Put it beside this file."
            )
        group = group[name]
    return group
