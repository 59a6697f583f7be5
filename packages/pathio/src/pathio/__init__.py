"""Pathology files to pixels: volumes, slides, annotations, tissue, patches, normalisation and false colour."""

from pathio.annotations.reading import read_annotations
from pathio.annotations.shapes import Annotation
from pathio.biopsy.patches import Patches, Patching, cut_patches
from pathio.biopsy.section import Section
from pathio.biopsy.stack import Biopsy, ReadOptions
from pathio.errors import PathioError
from pathio.export.ome_zarr import write_ome_zarr
from pathio.export.pyramid import write_pyramid
from pathio.identity import fingerprint
from pathio.slide.opening import find_slides, is_slide, open_slide, slide_name
from pathio.slide.record import Slide
from pathio.slide.tiles import SlideTiles, Tiling
from pathio.slide.tissue import Tissue, find_tissue
from pathio.volume.opening import find_volumes, open_volume, volume_name
from pathio.volume.record import Volume

__all__ = [
    "Annotation",
    "Biopsy",
    "Patches",
    "Patching",
    "PathioError",
    "ReadOptions",
    "Section",
    "Slide",
    "SlideTiles",
    "Tiling",
    "Tissue",
    "Volume",
    "cut_patches",
    "find_slides",
    "find_tissue",
    "find_volumes",
    "fingerprint",
    "is_slide",
    "open_slide",
    "open_volume",
    "read_annotations",
    "slide_name",
    "volume_name",
    "write_ome_zarr",
    "write_pyramid",
]
