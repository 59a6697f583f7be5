"""TIFF: an ImageJ hyperstack, plain pages, or an OME-TIFF in one file or several."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import tifffile

from pathio.errors import PathioError
from pathio.volume.axes import NamedAxes, name_axes
from pathio.volume.ome_xml import OmeXml, find_ome_xml
from pathio.volume.record import Volume, Voxel, channel_names, check_shape, time_series
from pathio.volume.stains import COLOURS
from pathio.volume.tiff_array import TiffArray
from pathio.volume.units import voxel_in_um


def open_tiff_stack(path: Path) -> Volume:
    with open_tiff(path) as (tiff, ome):
        check_shape(path, (1, tiff.pages.first.imagelength, tiff.pages.first.imagewidth))
        series = _only_series(path, tiff)
        view = view_of(path, series)
        names, voxel_um = tiff_description(tiff, ome, view.shape[0])
        in_colour = is_rgb(series.keyframe) and view.n_channels == series.keyframe.samplesperpixel
        volume = Volume(
            path=path,
            format="OME-TIFF" if ome else "TIFF",
            shape=view.shape,
            dtype=series.dtype,
            channels=channel_names(path, [*COLOURS, "alpha"] if in_colour else names, view.n_channels),
            voxel_um=voxel_um,
            levels=len(series.levels),
            chunks=view.chunks,
            sources=tiff_sources(path, ome),
            reader=view.read,
        )
    return time_series(lambda time: replace(volume, reader=view.at(time).read), view.time_points)


@contextmanager
def open_tiff(path: Path) -> Iterator[tuple[tifffile.TiffFile, OmeXml | None]]:
    """Left to itself, tifffile answers with one plane, or with zeros, where the rest lies in other files."""
    ome = find_ome_xml(path)
    parts = ome.parts if ome else []
    if ome:
        ome.check_size()
    if missing := [part.name for part in parts if not part.is_file()]:
        raise PathioError(f"{path}: is an OME-TIFF of {len(parts)} files, and {missing[0]} is missing. Restore it.")
    if ome and parts and ome.holder not in parts:
        opened = tifffile.TiffFile(parts[0], omexml=tostring(ome.root, "unicode"))
    else:
        opened = tifffile.TiffFile(ome.holder if ome and parts else path)
    with opened as tiff:
        yield tiff, ome


def tiff_sources(path: Path, ome: OmeXml | None) -> tuple[Path, ...]:
    return tuple(sorted({path, ome.holder, *ome.parts})) if ome else (path,)


def view_of(path: Path, series: Any, fill: int = 0) -> NamedAxes:
    array = TiffArray(path, series, fill)
    return NamedAxes(path, array, name_axes(array.axes.lower().replace("s", "c"), array.shape))


def is_rgb(page: Any) -> bool:
    return page.photometric in (2, 6) and page.samplesperpixel in (3, 4)


def _only_series(path: Path, tiff: tifffile.TiffFile) -> Any:
    series, *others = tiff.series
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if math.prod(series.shape) // series.keyframe.size < promised or (tiff.is_ome and series.kind != "ome"):
        raise PathioError(f"{path}: has fewer planes than its header promises. Copy or export it again.")
    if any(other.keyframe.shape == series.keyframe.shape for other in others):
        raise PathioError(
            f"{path}: holds {len(others) + 1} separate images. Save it as one hyperstack; if they are tiles, fuse them."
        )
    return series


def tiff_description(tiff: tifffile.TiffFile, ome: OmeXml | None, slices: int) -> tuple[list[str | None], Voxel | None]:
    """Channel names and voxel size. Resolution tags alone are a printing size, and are not believed."""
    if ome:
        return ome.describe(slices)
    imagej = tiff.imagej_metadata or {}
    per_x, per_y = tiff.pages.first.resolution
    # ImageJ leaves out a spacing of 1, and a unit that equals that of x.
    sizes = [imagej.get("spacing", 1.0), 1 / per_y if per_y else 0, 1 / per_x if per_x else 0]
    units = [imagej.get(f"{axis}unit", imagej.get("unit")) for axis in "zyx"]
    return [], voxel_in_um(sizes, units, slices)
