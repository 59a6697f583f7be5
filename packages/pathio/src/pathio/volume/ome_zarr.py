"""OME-Zarr as a volume."""

from pathlib import Path

from pathio.volume.record import Volume, channel_names
from pathio.volume.zarr_image import ZarrImage


def open_ome_zarr(path: Path) -> Volume:
    image = ZarrImage(path)
    view = image.level(0)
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
        stored=view.stored,
    )
