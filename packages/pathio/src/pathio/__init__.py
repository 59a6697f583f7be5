"""Pathology files to pixels: volumes, tissue, patches, normalisation and false colour."""

from pathio.biopsy.patches import Patches, Patching, cut_patches
from pathio.biopsy.section import Section
from pathio.biopsy.stack import Biopsy, ReadOptions
from pathio.errors import PathioError
from pathio.export.ome_zarr import write_ome_zarr
from pathio.export.pyramid import write_pyramid
from pathio.identity import fingerprint
from pathio.volume.opening import find_volumes, open_volume, volume_name
from pathio.volume.record import Volume

__all__ = [
    "Biopsy",
    "Patches",
    "Patching",
    "PathioError",
    "ReadOptions",
    "Section",
    "Volume",
    "cut_patches",
    "find_volumes",
    "fingerprint",
    "open_volume",
    "volume_name",
    "write_ome_zarr",
    "write_pyramid",
]
