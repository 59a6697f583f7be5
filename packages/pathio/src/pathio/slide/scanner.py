"""The formats that OpenSlide reads: SVS, NDPI, MRXS, SCN, BIF, Philips TIFF, DICOM and tiled TIFF."""

from pathlib import Path

import openslide

from pathio.slide.colour import on_white, srgb_converter
from pathio.slide.record import RGB, Slide, believable


def is_scanner_file(path: Path) -> bool:
    return openslide.OpenSlide.detect_format(path) is not None


def open_scanner_file(path: Path) -> Slide:
    slide = openslide.OpenSlide(path)
    properties = dict(slide.properties)
    width, height = slide.dimensions
    top, left, height, width = (
        int(properties.get(f"openslide.bounds-{name}", whole))
        for name, whole in (("y", 0), ("x", 0), ("height", height), ("width", width))
    )

    def read(level: int, corner: tuple[float, float], size: tuple[int, int]) -> RGB:
        return on_white(slide.read_region((left + round(corner[1]), top + round(corner[0])), level, size[::-1]))

    vendor = properties["openslide.vendor"]
    companions = {"mirax": [path.with_suffix("")], "dicom": sorted(path.parent.glob("*.dcm"))}
    return Slide(
        path=path,
        format=vendor,
        shape=(height, width),
        mpp=believable(*(float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "yx")),
        downsamples=slide.level_downsamples,
        sources=(path, *companions.get(vendor, [])),
        reader=read,
        origin_px=(top, left),
        properties=properties,
        to_srgb=srgb_converter(slide.color_profile),
        close=slide.close,
    )
