from .annotations.reading import read_annotations
from .annotations.shapes import Annotation, outline
from .biopsy.channels import choose_channels
from .biopsy.patches import Patches, Patching, cut_biopsy, cut_patches
from .biopsy.section import Section
from .biopsy.stack import Biopsy, ReadOptions
from .errors import PathioError, decoding, watch_decoding
from .export.convert import convert_volume, with_depth_first
from .export.ome_zarr import write_ome_zarr
from .export.pyramid import write_pyramid
from .grid import PATCH_PX
from .identity import InputId, file_sha256, identify, stamp
from .kinds import SECTION_NAME, by_specimen, visible
from .locations import location, url_of
from .parallel import in_order, thread_pool, usable_cores
from .slide.coverage import Coverage
from .slide.levels import level_reader
from .slide.opening import find_slides, is_slide, open_slide, slide_name
from .slide.record import MAX_SIDE_PX, Slide
from .slide.tiles import SlideTiles, TileRow
from .slide.tiling import WINDOWS, Tiling
from .slide.tissue import OVERVIEW_MPP, Tissue, find_tissue
from .slide.windows import Windows
from .upright import Turn
from .volume.opening import find_volumes, open_volume, volume_exists, volume_name
from .volume.record import Volume
from .volume.stains import CYTOPLASM, NUCLEAR

__all__ = [
    "CYTOPLASM",
    "MAX_SIDE_PX",
    "NUCLEAR",
    "OVERVIEW_MPP",
    "PATCH_PX",
    "SECTION_NAME",
    "WINDOWS",
    "Annotation",
    "Biopsy",
    "Coverage",
    "InputId",
    "Patches",
    "Patching",
    "PathioError",
    "ReadOptions",
    "Section",
    "Slide",
    "SlideTiles",
    "TileRow",
    "Tiling",
    "Tissue",
    "Turn",
    "Volume",
    "Windows",
    "by_specimen",
    "choose_channels",
    "convert_volume",
    "cut_biopsy",
    "cut_patches",
    "decoding",
    "file_sha256",
    "find_slides",
    "find_tissue",
    "find_volumes",
    "identify",
    "in_order",
    "is_slide",
    "level_reader",
    "location",
    "open_slide",
    "open_volume",
    "outline",
    "read_annotations",
    "slide_name",
    "stamp",
    "thread_pool",
    "url_of",
    "usable_cores",
    "visible",
    "volume_exists",
    "volume_name",
    "watch_decoding",
    "with_depth_first",
    "write_ome_zarr",
    "write_pyramid",
]
