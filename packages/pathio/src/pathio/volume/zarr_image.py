"""An OME-Zarr 0.4 or 0.5 image, in a folder, a zip or object storage: its levels, axes and scales."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pathio.errors import PathioError
from pathio.holes import Stored, is_chunk_name
from pathio.kinds import is_side_picture
from pathio.locations import url_of
from pathio.volume.axes import NamedAxes
from pathio.volume.record import Voxel
from pathio.volume.units import voxel_in_um
from pathio.volume.zarr_stores import ZarrStore, open_store

_AXIS_OF_TYPE = {"channel": "c", "time": "t"}


class ZarrImage:
    def __init__(self, path: Path) -> None:
        self.path, self._store = path, open_store(path)
        self.close = self._store.close
        self._folder, ome = _find_image(path, self._store)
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
        store, name = self._store, posixpath.normpath(self._folder + self._multiscale["datasets"][level]["path"])
        if not any(store.json(f"{name}/{file}") for file in ("zarr.json", ".zarray")):
            raise PathioError(f"{self.path}: its level {name} is missing. Copy or export it again.")
        array = store.array(name)

        def stored() -> Stored:
            return Stored.of_files(store.chunk_names(name, array), array.shape, array.shards or array.chunks)

        view = NamedAxes(self.path, store.reader(name, array), self._letters, stored)
        _check_chunk_names(self.path, array, store.some_chunk_names(name, array))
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


def _attributes(store: ZarrStore, folder: str) -> dict[str, Any]:
    attributes = (store.json(f"{folder}zarr.json") or {}).get("attributes") or store.json(f"{folder}.zattrs") or {}
    ome: dict[str, Any] = attributes.get("ome", attributes)
    return ome


def _find_image(path: Path, store: ZarrStore) -> tuple[str, dict[str, Any]]:
    """The group that describes the image: the root, or `0/` as bioformats2raw writes it."""
    for folder in ("", "0/"):
        if "multiscales" not in (ome := _attributes(store, folder)):
            continue
        number = 1
        while folder and (others := _attributes(store, f"{number}/").get("multiscales")):
            if not is_side_picture(others[0].get("name", "")):
                raise PathioError(f"{path}: holds several images. Name the one to use, such as {path / folder}.")
            number += 1
        return folder, ome
    if url := url_of(path):
        raise PathioError(f"{url}: no OME-Zarr image is there. Check the address; other formats must be local.")
    raise PathioError(f"{path}: is Zarr without OME metadata, so its axes are unknown. Export it as OME-Zarr.")


def _check_chunk_names(path: Path, array: Any, files: Iterable[str]) -> None:
    """Zarr reads chunks that it cannot find as zeros, which would pass for an empty volume."""
    expected, found = array.metadata.encode_chunk_key((0,) * array.ndim), next(filter(is_chunk_name, files), None)
    if found and re.sub(r"\d+", "0", found) != expected:
        raise PathioError(
            f"{path}: its metadata promises chunks named like {expected}, but they are named like {found}. "
            "Correct the dimension separator in its metadata, or export it again."
        )
