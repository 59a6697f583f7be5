"""A folder of 2D images, with a subfolder or a name prefix for each channel."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

from pathio.errors import PathioError, decoding
from pathio.kinds import PICTURES, TIFFS, visible
from pathio.volume import tiff_stack
from pathio.volume.record import Region, Volume, channel_names
from pathio.volume.slice_names import in_depth_order, sort_slices
from pathio.volume.stains import CYTOPLASM, NUCLEAR

_SUFFIXES = (*TIFFS, *PICTURES)
# Subfolders with other names may be different patients, which must never be read as channels of one.
_CHANNEL_FOLDER = re.compile(r"(?:^|[_ -])(?:(?:ch|channel)[_ -]?\d+|\d{3} ?nm)$|^(?:c\d|s0\d)$", re.IGNORECASE)


def is_slice_folder(folder: Path) -> bool:
    return bool(_channel_folders(folder) or _slice_files(folder))


def open_slice_folder(folder: Path) -> Volume:
    if subfolders := _channel_folders(folder):
        series = {sub.name: found for sub in subfolders for found in sort_slices(sub, _slice_files(sub)).values()}
    else:
        series = sort_slices(folder, _slice_files(folder))
    files = in_depth_order(folder, series)
    first = _decode(files[0][0])
    per_file, height, width = first.shape

    def plane(channel: int, z: int) -> NDArray[Any]:
        file = files[channel // per_file][z]
        image = _decode(file)
        if image.shape != first.shape or image.dtype != first.dtype:
            raise PathioError(
                f"{file}: is {image.shape} {image.dtype}, but {files[0][0].name} is {first.shape} "
                f"{first.dtype}. Remove it, or export every slice alike."
            )
        found: NDArray[Any] = image[channel % per_file]
        return found

    def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
        slices = range(len(files[0]))[region[0]]
        return np.array([[plane(channel, z)[region[1:]].copy() for z in slices] for channel in channels])

    return Volume(
        path=folder,
        format="slice folder",
        shape=(len(files[0]), height, width),
        dtype=first.dtype,
        channels=channel_names(list(series) if per_file == 1 else [], len(files) * per_file),
        voxel_um=None,
        levels=1,
        chunks=(1, height, width),
        sources=tuple(file for channel in files for file in channel),
        reader=read,
    )


def _channel_folders(folder: Path) -> list[Path]:
    return [
        sub
        for sub in visible(folder)
        if sub.is_dir()
        and any(pattern.search(sub.name) for pattern in (_CHANNEL_FOLDER, NUCLEAR, CYTOPLASM))
        and (files := _slice_files(sub))
        and len(sort_slices(sub, files)) == 1
    ]


def _slice_files(folder: Path) -> list[Path]:
    """The folder's images, or none if they are whole stacks."""
    images = [path for path in visible(folder) if path.suffix.lower() in _SUFFIXES and path.is_file()]
    for tiff in (path for path in images if path.suffix.lower() in TIFFS):
        try:
            with decoding(tiff), tiff_stack.open_tiff_stack(tiff) as volume:
                return images if volume.shape[0] == 1 else []
        except PathioError:
            continue  # The next file tells what the folder is; this one fails when its turn comes.
    return images


def _decode(file: Path) -> NDArray[Any]:
    """One file as (channels, y, x)."""
    with decoding(file):
        if file.suffix.lower() in TIFFS:
            image = tifffile.imread(file)
        else:
            with Image.open(file) as opened:
                image = np.asarray(opened)
    if image.ndim == 2:
        return image[np.newaxis]
    if image.ndim > 3 or min(image.shape) > tiff_stack.MAX_CHANNELS:
        raise PathioError(f"{file}: is a stack {image.shape} among single slices. Move it out of the folder.")
    image = np.moveaxis(image, int(np.argmin(image.shape)), 0)
    grey_saved_as_colour = len(image) >= 3 and (image[1:3] == image[0]).all()
    return image[:1] if grey_saved_as_colour else image
