"""One TIFF file: an ImageJ hyperstack, an OME-TIFF or plain pages."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tifffile
from defusedxml import ElementTree

from pathio.errors import PathioError
from pathio.volume.axes import NamedAxes
from pathio.volume.record import Volume, Voxel, channel_names
from pathio.volume.units import voxel_in_um

MAX_CHANNELS = 4
"""An unnamed axis longer than this is taken for depth."""


def open_tiff_stack(path: Path) -> Volume:
    import zarr

    with ExitStack() as on_failure:
        tiff = on_failure.enter_context(tifffile.TiffFile(path))
        series = _only_series(path, tiff)
        store = on_failure.enter_context(series.aszarr(level=0, chunkmode="page"))
        view = NamedAxes(path, zarr.open_array(store, mode="r"), _axes(series.axes, series.shape))
        names, voxel_um = tiff_description(tiff, view.shape[0])
        return Volume(
            path=path,
            format="TIFF",
            shape=view.shape,
            dtype=series.dtype,
            channels=channel_names(names, view.n_channels),
            voxel_um=voxel_um,
            levels=len(series.levels),
            chunks=view.chunks,
            sources=(path,),
            reader=view.read,
            close=on_failure.pop_all().close,
        )


def _only_series(path: Path, tiff: tifffile.TiffFile) -> Any:
    series, *others = tiff.series
    # tifffile answers with one plane, or with zeros, where the rest lies in other files or is cut off.
    if "<BinaryOnly" in (tiff.ome_metadata or "") or series.is_multifile:
        raise PathioError(f"{path}: is one part of a multi-file OME-TIFF. Export the volume as one file.")
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    found = math.prod(series.shape) // series.keyframe.size
    if found < promised or (series.kind == "ome" and any(page is None for page in series)):
        raise PathioError(f"{path}: has fewer planes than its header promises. Copy or export it again.")
    if any(other.keyframe.shape == series.keyframe.shape for other in others):
        raise PathioError(f"{path}: holds {len(others) + 1} separate images. Save it as one hyperstack.")
    return series


def _axes(stored: str, shape: tuple[int, ...]) -> list[str]:
    """Name what the file leaves unnamed, where only one reading is possible."""
    axes = list(stored.lower().replace("s", "c"))
    unnamed = sorted((i for i, a in enumerate(axes) if a in "qi" and shape[i] > 1), key=lambda i: shape[i])
    if len(unnamed) == 1:
        axes[unnamed[0]] = "c" if "z" in axes else "z"
    elif len(unnamed) == 2 and shape[unnamed[0]] <= MAX_CHANNELS < shape[unnamed[1]]:
        axes[unnamed[0]], axes[unnamed[1]] = "c", "z"
    return axes


def tiff_description(tiff: tifffile.TiffFile, slices: int) -> tuple[list[str | None], Voxel | None]:
    """Channel names and voxel size. Resolution tags alone are a printing size, and are not believed."""
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        sizes = [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX"]
        return [c.get("Name") for c in pixels.findall("{*}Channel")], voxel_in_um(sizes, units, slices)
    imagej = tiff.imagej_metadata or {}
    per_x, per_y = tiff.pages.first.resolution
    # ImageJ leaves out a spacing of 1, and a unit that equals that of x.
    sizes = [imagej.get("spacing", 1.0), 1 / per_y if per_y else 0, 1 / per_x if per_x else 0]
    units = [imagej.get(f"{axis}unit", imagej.get("unit")) for axis in "zyx"]
    return [], voxel_in_um(sizes, units, slices)
