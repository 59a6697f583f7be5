"""The formats that OpenSlide reads: SVS, NDPI, MRXS, SCN, BIF, Philips TIFF, DICOM and tiled TIFF."""

from pathlib import Path

import openslide

from pathio.slide.colour import on_white, srgb_converter
from pathio.slide.own_tiles import OwnTiles
from pathio.slide.record import RGB, Slide, believable

_PLAIN_GRIDS = ("aperio", "generic-tiff")
"""Other vendors' tiles overlap, or are padded or placed by their metadata."""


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

    vendor, downsamples = properties["openslide.vendor"], slide.level_downsamples

    def plain(level: int, corner: tuple[int, int], size: tuple[int, int]) -> RGB:
        y, x = (round(px * downsamples[level]) for px in corner)
        return on_white(slide.read_region((x, y), level, size[::-1]))

    shapes = [size[::-1] for size in slide.level_dimensions]
    own = OwnTiles(path, shapes, downsamples, plain) if vendor in _PLAIN_GRIDS else None

    def read(level: int, corner: tuple[float, float], size: tuple[int, int]) -> RGB:
        # Between two of a level's pixels OpenSlide interpolates, which blurs some tiles and not others.
        y, x = (round(px / downsamples[level]) for px in (top + corner[0], left + corner[1]))
        return (own.read if own else plain)(level, (y, x), size)

    def close() -> None:
        slide.close()
        if own:
            own.close()

    companions = {"mirax": [path.with_suffix("")], "dicom": sorted(path.parent.glob("*.dcm"))}
    return Slide(
        path=path,
        format=vendor,
        shape=(height, width),
        mpp=believable(*(float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "yx")),
        downsamples=downsamples,
        sources=(path, *companions.get(vendor, [])),
        reader=read,
        origin_px=(top, left),
        properties=properties,
        to_srgb=srgb_converter(slide.color_profile),
        close=close,
    )
