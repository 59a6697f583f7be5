"""OME-Zarr 0.4 and 0.5."""

import re
from pathlib import Path
from typing import Any

import zarr

from pathio.errors import PathioError
from pathio.kinds import is_zarr
from pathio.volume.axes import NamedAxes
from pathio.volume.native import NativeZarr
from pathio.volume.record import Volume, channel_names
from pathio.volume.units import voxel_in_um

_AXIS_OF_TYPE = {"channel": "c", "time": "t"}


def open_ome_zarr(path: Path) -> Volume:
    image, ome = _find_image(path)
    multiscale = ome["multiscales"][0]
    finest = multiscale["datasets"][0]
    array = zarr.open_array(image / finest["path"], mode="r")
    _check_chunk_names(path, image / finest["path"], array)

    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", "tczyx")]
    letters = [_AXIS_OF_TYPE.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    view = NamedAxes(path, NativeZarr(image / finest["path"], array), letters)
    sizes: dict[str, float] = {}
    for owner in (finest, multiscale):
        for transform in owner.get("coordinateTransformations", []):
            for letter, scale in zip(letters, transform.get("scale", []), strict=False):
                sizes[letter] = sizes.get(letter, 1.0) * scale
    units = {letter: axis.get("unit") for letter, axis in zip(letters, axes, strict=True)}
    labels = [channel.get("label") for channel in ome.get("omero", {}).get("channels", [])]
    return Volume(
        path=path,
        format="OME-Zarr",
        shape=view.shape,
        dtype=array.dtype,
        channels=channel_names(labels, view.n_channels),
        voxel_um=voxel_in_um([sizes.get(a) for a in "zyx"], [units.get(a) for a in "zyx"], view.shape[0]),
        levels=len(multiscale["datasets"]),
        chunks=view.chunks,
        sources=(path,),
        reader=view.read,
    )


def _find_image(path: Path) -> tuple[Path, dict[str, Any]]:
    """The group that describes the image: the root, or `0/` as bioformats2raw writes it."""
    for folder in filter(is_zarr, (path, path / "0")):
        attributes: dict[str, Any] = zarr.open(folder, mode="r").attrs.asdict()
        ome = attributes.get("ome", attributes)
        if "multiscales" not in ome:
            continue
        if folder != path and is_zarr(path / "1"):
            raise PathioError(f"{path}: holds several images. Name the one to use, such as {folder}.")
        return folder, ome
    raise PathioError(f"{path}: is Zarr without OME metadata, so its axes are unknown. Export it as OME-Zarr.")


def _check_chunk_names(path: Path, folder: Path, array: Any) -> None:
    """Zarr reads chunks that it cannot find as zeros, which would pass for an empty volume."""
    stored = (
        file.relative_to(folder).as_posix()
        for file in folder.rglob("*")
        if file.is_file() and re.fullmatch(r"c?[\d.]*\d", file.name)
    )
    expected = array.metadata.encode_chunk_key((0,) * array.ndim)
    found = next(stored, expected)
    if re.sub(r"\d+", "0", found) != expected:
        raise PathioError(
            f"{path}: its metadata promises chunks named like {expected}, but they are named like {found}. "
            "Correct the dimension separator in its metadata, or export it again."
        )
