"""The formats that OpenSlide reads: SVS, NDPI, MRXS, SCN, BIF, Philips TIFF, DICOM and tiled TIFF."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openslide
from numpy.typing import NDArray
from PIL import Image

from pathio.slide.colour import on_white, srgb_converter
from pathio.slide.downsamples import covers, find_downsamples
from pathio.slide.gaps import Gaps, Pair, levels_seen, transparent, unwritten_tiles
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

    vendor, by_shape = properties["openslide.vendor"], slide.level_downsamples

    def region(level: int, corner: Pair, size: Pair) -> Image.Image:
        y, x = (round(px * by_shape[level]) for px in corner)
        return slide.read_region((x, y), level, size[::-1])

    def plain(level: int, corner: Pair, size: Pair) -> RGB:
        return on_white(region(level, corner, size))

    shapes = [size[::-1] for size in slide.level_dimensions]
    own = OwnTiles(path, shapes, by_shape, plain) if vendor in _PLAIN_GRIDS else None
    levels, downsamples = zip(*(_unpadded(slide) if own else dict(enumerate(by_shape))).items(), strict=True)

    def read(level: int, corner: tuple[float, float], size: Pair) -> RGB:
        # Between two of a level's pixels OpenSlide interpolates, which blurs some tiles and not others.
        y, x = (round(px / downsamples[level]) for px in (top + corner[0], left + corner[1]))
        return (own.read if own else plain)(levels[level], (y, x), size)

    def gaps(wanted: float) -> Iterator[Gaps]:
        seen = [(levels[level], downsample) for level, downsample in levels_seen(downsamples, wanted)]
        if own and all(own.page(level) for level, _ in seen):
            yield from (unwritten_tiles(own.page(level), downsample) for level, downsample in seen)
            return
        level, downsample = seen[-1]

        def alpha(corner: Pair, size: Pair) -> NDArray[np.uint8]:
            return np.asarray(region(level, corner, size).getchannel("A"))

        yield transparent(alpha, shapes[level], downsample, wanted)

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
        gaps=gaps,
    )


def _unpadded(slide: openslide.OpenSlide) -> dict[int, float]:
    """By level. OpenSlide takes a downsample from the level's shape, which stretches one that is padded."""
    tiles = [
        tuple(int(slide.properties[f"openslide.level[{level}].tile-{side}"]) for side in ("width", "height"))
        for level in range(slide.level_count)
    ]
    found, (full, *_) = find_downsamples(slide.level_dimensions, tiles), slide.level_dimensions
    return {
        level: slide.level_downsamples[level]
        if covers(full, slide.level_dimensions[level], found[level])
        else found[level]
        for level in found
    }
