"""A folder of 2D images: a subfolder or a name prefix for each channel, or sections in colour."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.chunks import spans_of
from pathio.errors import PathioError
from pathio.kinds import by_specimen, specimen_files, visible
from pathio.parallel import on_every_core
from pathio.volume.record import Region, Volume, channel_names
from pathio.volume.slice_files import decode_slice, has_colour, is_grey, slice_files
from pathio.volume.slice_names import Series, in_depth_order, sort_slices
from pathio.volume.stains import COLOURS, names_a_channel


def is_slice_folder(folder: Path) -> bool:
    return bool(_channel_folders(folder) or slice_files(folder))


def specimens_in(folder: Path) -> list[Path]:
    """`folder/<specimen>` for each, if the folder holds the colour sections of several."""
    groups = {} if _channel_folders(folder) else by_specimen(slice_files(folder))
    try:
        several = len(groups) > 1 and has_colour(list(max(groups.values(), key=len).values()))
    except PathioError:
        several = False  # The damaged file is named when the folder is opened.
    return [folder / specimen for specimen in groups] if several else []


def open_slice_folder(folder: Path) -> Volume:
    if specimens := specimens_in(folder):
        raise PathioError(f"{folder}: holds the sections of {len(specimens)} specimens. Name one, as {specimens[0]}.")
    if subfolders := _channel_folders(folder):
        series = {sub.name: found for sub in subfolders for found in sort_slices(sub, slice_files(sub)).values()}
    else:
        series = sort_slices(folder, slice_files(folder))
    return _open_series(folder, series)


def open_specimen(path: Path) -> Volume:
    return _open_series(path, {"": specimen_files(path)})


def _open_series(path: Path, series: dict[str, Series]) -> Volume:
    files = in_depth_order(path, series)
    first, as_colour = decode_slice(files[0][0])
    in_colour = as_colour and (not is_grey(first) or has_colour(files[0]))
    if in_colour and len(files) > 1:
        raise PathioError(
            f"{path}: holds several series of colour images ({', '.join(series)}). Keep one a folder, "
            "name them <specimen>_<slice>, or export each channel in grey."
        )
    per_file, (height, width) = 1 if as_colour and not in_colour else len(first), first.shape[1:]

    def decode(file: Path) -> NDArray[Any]:
        image = decode_slice(file)[0]
        if image.shape != first.shape or image.dtype != first.dtype:
            raise PathioError(
                f"{file}: is {image.shape} {image.dtype}, but {files[0][0].name} is {first.shape} "
                f"{first.dtype}. Remove it, or export every slice alike."
            )
        if per_file < len(image) and not is_grey(image):
            raise PathioError(f"{file}: is in colour among grey slices. Remove it, or export every slice alike.")
        return image

    def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
        spans = spans_of(region, (len(files[0]), height, width))
        block = np.empty((len(channels), *map(len, spans)), first.dtype)

        def fill(job: tuple[int, int]) -> None:
            group, z = job
            image = decode(files[group][spans[0][z]])
            for row, channel in enumerate(channels):
                if channel // per_file == group:
                    block[row, z] = image[channel % per_file][region[1:]]

        on_every_core(fill, [(group, z) for group in {c // per_file for c in channels} for z in range(len(spans[0]))])
        return block

    numbers = next(iter(series.values()))
    names = COLOURS if in_colour else list(series) if per_file == 1 else []
    return Volume(
        path=path,
        format="slice folder",
        shape=(len(files[0]), height, width),
        dtype=first.dtype,
        channels=channel_names(path, names, len(files) * per_file),
        voxel_um=None,
        levels=1,
        chunks=(1, height, width),
        sources=tuple(file for channel in files for file in channel),
        reader=read,
        numbered_every=(max(numbers) - min(numbers)) / max(1, len(numbers) - 1) or 1,
    )


def _channel_folders(folder: Path) -> list[Path]:
    return [
        sub
        for sub in visible(folder)
        if sub.is_dir()
        and names_a_channel(sub.name)
        and (files := slice_files(sub))
        and len(sort_slices(sub, files)) == 1
    ]
