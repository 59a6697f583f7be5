"""BigDataViewer: an HDF5 file of pixels and an XML file that describes them."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import h5py
import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.volume.hdf5 import read_datasets
from pathio.volume.record import Region, Volume, Voxel, channel_names, refuse_time_points
from pathio.volume.units import voxel_in_um

MAX_XML_BYTES = 64 << 20
_B3D_FILTER = 32016


def open_bdv(path: Path) -> Volume:
    xml_path = path if path.suffix.lower() == ".xml" else path.with_suffix(".xml")
    xml = _parse(xml_path) if xml_path.exists() else None
    h5_path = _pixel_file(xml_path, xml) if xml is not None and path == xml_path else path
    described = {} if xml is None else {int(s.findtext("id", "0")): s for s in xml.iter("ViewSetup")}
    with ExitStack() as on_failure:
        file = on_failure.enter_context(h5py.File(h5_path, "r"))
        times = [name for name in file if re.fullmatch(r"t\d+", name)]
        if not times:
            raise PathioError(f"{path}: is HDF5, but not BigDataViewer's. Export it as OME-Zarr or TIFF.")
        refuse_time_points(path, len(times))
        views = file[times[0]]
        names = sorted((name for name in views if re.fullmatch(r"s\d+", name)), key=lambda s: int(s[1:]))
        cells = [views[f"{name}/0/cells"] for name in names]
        setups = [described.get(int(name[1:]), Element("ViewSetup")) for name in names]
        _check_views(path, cells, setups)
        dtype = cells[0].dtype
        declared = file[names[0]].attrs.get("dataType") if names[0] in file else None
        if dtype.str[1:] == "i2" and declared not in ("int16", b"int16"):
            # BigDataViewer keeps uint16 bits in an int16 dataset; a cast would lose all above 32767.
            dtype = np.dtype(f"{dtype.byteorder}u2")

        def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
            return read_datasets([cells[channel] for channel in channels], region).view(dtype)

        linked = {Path(dataset.file.filename) for dataset in cells}
        return Volume(
            path=path,
            format="BigDataViewer",
            shape=cells[0].shape,
            dtype=dtype,
            channels=channel_names([setup.findtext("name") for setup in setups], len(cells)),
            voxel_um=_voxel(setups[0], cells[0].shape[0]),
            levels=len(views[names[0]]),
            chunks=cells[0].chunks or (1, 1, cells[0].shape[2]),
            sources=tuple(sorted({h5_path, *linked, *([] if xml is None else [xml_path])})),
            reader=read,
            close=on_failure.pop_all().close,
        )


def _parse(path: Path) -> Element:
    if path.stat().st_size > MAX_XML_BYTES:
        raise PathioError(f"{path}: is over {MAX_XML_BYTES >> 20} MB of XML. Export the fused volume alone.")
    root: Element = ElementTree.parse(path).getroot()
    return root


def _pixel_file(xml_path: Path, xml: Element) -> Path:
    name = xml.findtext(".//ImageLoader/hdf5")
    if not name:
        raise PathioError(f"{xml_path}: describes no BigDataViewer HDF5 file. Save the volume as XML/HDF5.")
    path = xml_path.parent / xml.findtext("BasePath", ".").strip() / name.strip()
    if not path.is_file():
        raise PathioError(f"{xml_path}: its pixel file {name} is missing. Put the two files in one folder.")
    return path


def _check_views(path: Path, cells: Sequence[Any], setups: Sequence[Element]) -> None:
    def distinct(attribute: str) -> int:
        return len({setup.findtext(f"attributes/{attribute}") or "" for setup in setups} - {""})

    tiled = any(distinct(attribute) > 1 for attribute in ("tile", "angle"))
    if tiled or 0 < distinct("channel") < len(cells) or len({dataset.shape for dataset in cells}) > 1:
        raise PathioError(
            f"{path}: its {len(cells)} setups are tiles or views, not channels of one image. "
            "Fuse it first, for example in BigStitcher."
        )
    if any(dataset.id.get_create_plist().get_filter_by_id(_B3D_FILTER) for dataset in cells):
        raise PathioError(
            f"{path}: is compressed with B3D (HDF5 filter {_B3D_FILTER}), which Python cannot decode. "
            "Save it again with gzip or no compression."
        )


def _voxel(setup: Element, slices: int) -> Voxel | None:
    xyz = [float(size) for size in setup.findtext("voxelSize/size", "").split()]
    return voxel_in_um(xyz[::-1], [setup.findtext("voxelSize/unit")] * 3, slices) if len(xyz) == 3 else None
