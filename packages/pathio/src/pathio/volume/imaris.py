"""Imaris 5: HDF5 with a dataset a channel, each padded to whole chunks."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pathio.chunks import spans_of
from pathio.errors import PathioError
from pathio.holes import hole_finder
from pathio.volume.hdf5 import check_datasets, read_datasets, stored_chunks
from pathio.volume.record import Region, Volume, channel_names, time_series
from pathio.volume.units import voxel_in_um


def open_imaris(path: Path) -> Volume:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(h5py.File(path, "r"))
        finest = file.get("DataSet/ResolutionLevel 0")
        if not finest:
            raise PathioError(f"{path}: holds no Imaris image. Save it again as Imaris 5.5 or later.")
        moments = [finest[name] for name in sorted(finest, key=lambda name: (len(name), name))]
        volume = time_series(lambda time: _time_point(path, file, moments[time]), len(moments))
        return replace(volume, close=on_failure.pop_all().close)


def _time_point(path: Path, file: Any, moment: Any) -> Volume:
    groups = [moment[f"Channel {channel}"] for channel in range(len(moment))]
    data, image = [group["Data"] for group in groups], file.get("DataSetInfo/Image")
    check_datasets(path, data)
    z, y, x = (int(_text(groups[0], f"ImageSize{axis}") or _text(image, axis)) for axis in "ZYX")
    if any((np.array(dataset.shape) < (z, y, x)).any() for dataset in data):
        raise PathioError(f"{path}: has fewer voxels than its header's {(z, y, x)}. Copy or export it again.")
    extents = [float(_text(image, f"ExtMax{i}") or 0) - float(_text(image, f"ExtMin{i}") or 0) for i in (2, 1, 0)]
    sizes = [abs(extent) / count for extent, count in zip(extents, (z, y, x), strict=True)]
    names = [_text(file.get(f"DataSetInfo/Channel {channel}"), "Name") for channel in range(len(data))]

    def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
        unpadded = [slice(span.start, span.stop) for span in spans_of(region, (z, y, x))]
        return read_datasets([data[channel] for channel in channels], unpadded)

    return Volume(
        path=path,
        format="Imaris",
        shape=(z, y, x),
        dtype=data[0].dtype,
        channels=channel_names(path, [name.replace("(name not specified)", "") for name in names], len(data)),
        voxel_um=voxel_in_um(sizes, [_text(image, "Unit")] * 3, z),
        levels=len(file["DataSet"]),
        chunks=data[0].chunks or (1, 1, x),
        sources=tuple(sorted({path, *(Path(dataset.file.filename) for dataset in data)})),
        reader=read,
        find_hole=hole_finder(lambda channel: stored_chunks(data[channel], (z, y, x)), read),
    )


def _text(group: Any, name: str) -> str:
    """Imaris stores every attribute as an array of single characters."""
    value = b"" if group is None else group.attrs.get(name, b"")
    text = value if isinstance(value, str) else np.asarray(value).tobytes().decode(errors="replace")
    return text.strip("\0 ")
