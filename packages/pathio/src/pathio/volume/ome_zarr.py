"""OME-Zarr as a volume."""

from pathlib import Path

from pathio.holes import hole_finder
from pathio.volume.record import Volume, channel_names, time_series
from pathio.volume.zarr_image import ZarrImage


def open_ome_zarr(path: Path) -> Volume:
    image = ZarrImage(path)
    finest = image.level(0)

    def at(time: int) -> Volume:
        view = finest.at(time)
        return Volume(
            path=path,
            format="OME-Zarr",
            shape=view.shape,
            dtype=view.dtype,
            channels=channel_names(path, image.labels, view.n_channels),
            voxel_um=image.voxel_um(view.shape[0]),
            levels=image.levels,
            chunks=view.chunks,
            sources=(path,),
            reader=view.read,
            find_hole=hole_finder(view.stored, view.read),
            close=image.close,
        )

    return time_series(at, finest.time_points)
