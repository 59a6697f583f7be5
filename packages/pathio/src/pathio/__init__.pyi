from .annotations.reading import read_annotations
from .annotations.shapes import Annotation
from .biopsy.patches import Patches, Patching, cut_patches
from .biopsy.section import Section
from .biopsy.stack import Biopsy, ReadOptions
from .errors import PathioError
from .export.convert import convert_volume
from .export.ome_zarr import write_ome_zarr
from .export.pyramid import write_pyramid
from .identity import fingerprint
from .locations import location
from .slide.opening import find_slides, is_slide, open_slide, slide_name
from .slide.record import Slide
from .slide.tiles import SlideTiles, Tiling
from .slide.tissue import Tissue, find_tissue
from .volume.opening import find_volumes, open_volume, volume_name
from .volume.record import Volume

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
    "convert_volume",
    "cut_patches",
    "find_slides",
    "find_tissue",
    "find_volumes",
    "fingerprint",
    "is_slide",
    "location",
    "open_slide",
    "open_volume",
    "read_annotations",
    "slide_name",
    "volume_name",
    "write_ome_zarr",
    "write_pyramid",
]
