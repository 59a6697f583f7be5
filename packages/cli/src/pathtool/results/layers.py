"""A result as users' own viewers lay it over the image: QuPath's measurements, and an OME-Zarr for napari."""

import numpy as np
import zarr

from pathtool.results.core_view import patch_grids
from pathtool.results.kinds import SlideResult, VolumeResult
from pathtool.results.patch_maps import read_patch_maps

MAP_FILE, RISK_FOLDER = "map.geojson", "risk.ome.zarr"
_TILE = (
    '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[[%d,%d],[%d,%d],[%d,%d],[%d,%d],[%d,%d]]]},'
    '"properties":{"objectType":"tile","measurements":{"Ambiguity":%.3f,"Uncertainty":%.3f}}}'
)


def write_measurements(result: SlideResult) -> None:
    """The map's squares as QuPath tiles, in full-resolution pixels. A large slide has 50,000, hence the template."""
    patches, mpp = read_patch_maps(result.folder), result.settings.mpp
    if patches and mpp:
        centres, half = np.array([patches["y_um"], patches["x_um"]]).T, patches["patch_um"] / 2
        (top, left), (bottom, right) = (((centres + end) / mpp).round().T for end in (-half, half))
        ring = left, top, right, top, right, bottom, left, bottom, left, top
        rows = np.column_stack([*ring, patches["probability"], patches["uncertainty"]]).tolist()
        tiles = ",\n".join(_TILE % tuple(row) for row in rows)
        (result.folder / MAP_FILE).write_text(f'{{"type":"FeatureCollection","features":[\n{tiles}]}}\n', "ascii")


def write_risk_layer(result: VolumeResult) -> None:
    """A voxel a patch, in micrometres and in the axis order of the volume's own file."""
    voxel_um, depth_axis = result.settings.voxel_um, result.settings.depth_axis or 0
    if voxel_um is None or (grids := patch_grids(result)) is None:
        return
    _, risk, side_um = grids
    scale = np.where(np.arange(3) == depth_axis, voxel_um, side_um)
    group = zarr.open_group(result.folder / RISK_FOLDER, mode="w-")
    risk = np.moveaxis(risk, 0, depth_axis)[np.newaxis]
    group.create_array("0", data=risk, chunks=risk.shape, dimension_names=list("czyx"))
    # A coordinate is a voxel's centre, so a larger voxel starts further in.
    placed = [
        {"type": "scale", "scale": [1.0, *scale.tolist()]},
        {"type": "translation", "translation": [0.0, *((scale - voxel_um) / 2).tolist()]},
    ]
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "type": "space", "unit": "micrometer"} for n in "zyx")]
    window = {"min": 0.0, "max": 1.0, "start": 0.0, "end": 1.0}
    group.attrs["ome"] = {
        "version": "0.5",
        "multiscales": [
            {"name": "risk", "axes": axes, "datasets": [{"path": "0", "coordinateTransformations": placed}]}
        ],
        "omero": {"channels": [{"label": "risk", "color": "FF00FF", "active": True, "window": window}]},
    }
