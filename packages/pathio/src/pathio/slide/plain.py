"""Ordinary images as slides: OME-TIFF, untiled TIFF, PNG and JPEG."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.kinds import is_side_picture
from pathio.pictures import check_fits, open_picture_file
from pathio.slide.colour import on_white, srgb_converter
from pathio.slide.levels import crop_view, is_picture, level_reader
from pathio.slide.record import Slide, believable
from pathio.volume.tiff_stack import open_tiff, tiff_description, tiff_sources, view_of

_UM_AN_INCH = 25_400


def open_plain_tiff(path: Path) -> Slide:
    with open_tiff(path) as (tiff, ome):
        series, page = _only_scene(path, tiff.series), tiff.pages.first
        white = np.iinfo(series.dtype).max if series.dtype.kind == "u" else 0
        views = [view_of(path, level, white) for level in series.levels]
        if not is_picture(views[0]) or page.photometric in (3, 5):
            raise PathioError(f"{path}: is {series.axes} {series.shape} {series.dtype}. Save it as one RGB image.")
        voxel_um = tiff_description(tiff, ome, 1)[1]
        um_a_unit = {2: _UM_AN_INCH, 3: 10_000}.get(page.resolutionunit, 0)
        by_tags = [um_a_unit / per_unit if per_unit else None for per_unit in page.resolution[::-1]]
        to_srgb, whole = srgb_converter(page.iccprofile), None
        if not page.is_tiled:
            # A strip is as wide as the image, so reading tile by tile would decode each one many times.
            check_fits(path, page.imagelength * page.imagewidth)
            views, whole = views[:1], crop_view(views[0], slice(None), slice(None))

    def crop(level: int, rows: slice, columns: slice) -> NDArray[Any]:
        return crop_view(views[level], rows, columns) if whole is None else whole[rows, columns]

    shapes = [view.shape[1:] for view in views]
    downsamples = tuple(_downsample(shapes[0], shape) for shape in shapes)
    return Slide(
        path=path,
        format="OME-TIFF" if ome else "TIFF",
        shape=shapes[0],
        mpp=believable(*(voxel_um[1:] if voxel_um else by_tags)),
        downsamples=downsamples,
        sources=tiff_sources(path, ome),
        reader=level_reader(shapes, downsamples, crop),
        to_srgb=to_srgb,
    )


def open_picture(path: Path) -> Slide:
    with open_picture_file(path) as image:
        x_dpi, y_dpi = image.info.get("dpi", (0, 0))
        mpp = believable(*(_UM_AN_INCH / float(dpi) if dpi else None for dpi in (y_dpi, x_dpi)))
        pixels = on_white(image.convert("RGBA") if image.has_transparency_data else image)
        name, to_srgb = image.format or "picture", srgb_converter(image.info.get("icc_profile"))
    read = level_reader([pixels.shape], [1.0], lambda _, rows, columns: pixels[rows, columns])
    return Slide(path, name, (pixels.shape[0], pixels.shape[1]), mpp, (1.0,), (path,), read, to_srgb=to_srgb)


def _only_scene(path: Path, images: Sequence[Any]) -> Any:
    """Tissue in a second scene would go unseen."""
    first, *others = images
    scenes = [other for other in others if other.keyframe.is_tiled and not is_side_picture(other.name or "")]
    if first.kind == "ome" and any(10 * scene.size > first.size for scene in scenes):
        raise PathioError(f"{path}: holds {len(scenes) + 1} scenes. Export each as a file of its own.")
    return first


def _downsample(full: tuple[int, int], level: tuple[int, int]) -> float:
    """Halving drops or adds an odd pixel. That must not stretch the level, and nor must padding to whole tiles."""
    ratio = max(full[0] / level[0], full[1] / level[1])
    whole = max(1, round(ratio))
    fits = all(abs(size / whole - side) < 1 for size, side in zip(full, level, strict=True))
    padded = all(0 <= side - size / whole < 256 and side % 256 == 0 for size, side in zip(full, level, strict=True))
    return float(whole) if fits or padded else ratio
