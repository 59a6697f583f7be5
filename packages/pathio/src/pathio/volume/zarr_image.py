"""An OME-Zarr 0.4 or 0.5 image, on disk or in object storage: its levels, axes and scales."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathio.documents import json_or_none
from pathio.errors import PathioError
from pathio.kinds import is_side_picture
from pathio.locations import file_system, url_of
from pathio.volume.axes import NamedAxes
from pathio.volume.native import NativeZarr
from pathio.volume.record import Voxel
from pathio.volume.units import voxel_in_um

_AXIS_OF_TYPE = {"channel": "c", "time": "t"}


class ZarrImage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder, ome = _find_image(path)
        self._multiscale = ome["multiscales"][0]
        version = str(ome.get("version") or self._multiscale.get("version", ""))
        if [int(number) for number in re.findall(r"\d+", version)[:2]] > [0, 5]:
            raise PathioError(f"{path}: is OME-Zarr {version}, which is newer than 0.5. Export it as 0.5 or 0.4.")
        axes = [{"name": axis} if isinstance(axis, str) else axis for axis in self._multiscale.get("axes", "tczyx")]
        self._letters = [_AXIS_OF_TYPE.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
        self._units = {letter: axis.get("unit") for letter, axis in zip(self._letters, axes, strict=True)}
        self.labels = [channel.get("label") for channel in ome.get("omero", {}).get("channels", [])]
        self.levels = len(self._multiscale["datasets"])

    def level(self, level: int) -> NamedAxes:
        import zarr

        folder = self._folder / self._multiscale["datasets"][level]["path"]
        if not any(json_or_none(folder / name) for name in ("zarr.json", ".zarray")):
            raise PathioError(f"{self.path}: its level {folder.name} is missing. Copy or export it again.")
        url = url_of(folder)
        array = zarr.open_array(_remote_store(url) if url else folder, mode="r")
        view = NamedAxes(self.path, array if url else NativeZarr(folder, array), self._letters)
        _check_chunk_names(self.path, array, _remote_chunk(url, array) if url else _local_chunk(folder))
        return view

    def scale(self, level: int) -> dict[str, float]:
        """A level's own scale, times the overall one."""
        sizes: dict[str, float] = {}
        for owner in (self._multiscale["datasets"][level], self._multiscale):
            for transform in owner.get("coordinateTransformations", []):
                for letter, scale in zip(self._letters, transform.get("scale", []), strict=False):
                    sizes[letter] = sizes.get(letter, 1.0) * scale
        return sizes

    def voxel_um(self, slices: int) -> Voxel | None:
        return voxel_in_um([self.scale(0).get(a) for a in "zyx"], [self._units.get(a) for a in "zyx"], slices)


def _attributes(folder: Path) -> dict[str, Any]:
    attributes = (json_or_none(folder / "zarr.json") or {}).get("attributes") or json_or_none(folder / ".zattrs") or {}
    ome: dict[str, Any] = attributes.get("ome", attributes)
    return ome


def _find_image(path: Path) -> tuple[Path, dict[str, Any]]:
    """The group that describes the image: the root, or `0/` as bioformats2raw writes it."""
    for folder in (path, path / "0"):
        if "multiscales" not in (ome := _attributes(folder)):
            continue
        number = 1
        while folder != path and (others := _attributes(path / str(number)).get("multiscales")):
            if not is_side_picture(others[0].get("name", "")):
                raise PathioError(f"{path}: holds several images. Name the one to use, such as {folder}.")
            number += 1
        return folder, ome
    if url := url_of(path):
        raise PathioError(f"{url}: no OME-Zarr image is there. Check the address; other formats must be local.")
    raise PathioError(f"{path}: is Zarr without OME metadata, so its axes are unknown. Export it as OME-Zarr.")


def _remote_store(url: str) -> Any:
    from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper  # type: ignore[import-untyped]
    from zarr.storage import FsspecStore

    # The ordinary file system closes its connections at exit. The one that zarr would make never does.
    system, inner = file_system(url)
    return FsspecStore(AsyncFileSystemWrapper(system, asynchronous=True), read_only=True, path=inner)


def _local_chunk(folder: Path) -> str | None:
    stored = (file for file in folder.rglob("*") if re.fullmatch(r"c?[\d.]*\d", file.name) and file.is_file())
    return next((file.relative_to(folder).as_posix() for file in stored), None)


def _remote_chunk(url: str, array: Any) -> str | None:
    """A server may not list its files, so the first and the middle chunk are sought under the other separator."""
    system, inner = file_system(url)
    middle = tuple(size // 2 // side for size, side in zip(array.shape, array.shards or array.chunks, strict=True))
    for index in ((0,) * array.ndim, middle):
        name: str = array.metadata.encode_chunk_key(index).translate(str.maketrans("./", "/."))
        with suppress(FileNotFoundError):
            return name if system.info(f"{inner}/{name}") else None
    return None


def _check_chunk_names(path: Path, array: Any, found: str | None) -> None:
    """Zarr reads chunks that it cannot find as zeros, which would pass for an empty volume."""
    expected = array.metadata.encode_chunk_key((0,) * array.ndim)
    if found and re.sub(r"\d+", "0", found) != expected:
        raise PathioError(
            f"{path}: its metadata promises chunks named like {expected}, but they are named like {found}. "
            "Correct the dimension separator in its metadata, or export it again."
        )
