"""Ordinary images as slides: untiled TIFF, OME-TIFF, PNG and JPEG."""

import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageCms

from pathio.errors import PathioError
from pathio.slide.colour import as_rgb, on_white, srgb_converter
from pathio.slide.record import RGB, Slide, believable
from pathio.volume.tiff_stack import tiff_description

MAX_PIXELS_IN_MEMORY = 170_000_000
"""For images that can only be decoded whole."""
_UM_AN_INCH = 25_400


def open_plain_tiff(path: Path) -> Slide:
    with ExitStack() as on_failure:
        tiff = on_failure.enter_context(tifffile.TiffFile(path))
        series, page = tiff.series[0], tiff.pages.first
        colours = {"YX": 1, "YXS": series.shape[-1], "SYX": series.shape[0]}.get(series.axes)
        if colours not in (1, 3, 4) or series.dtype not in (np.uint8, np.uint16) or page.photometric == 3:
            raise PathioError(f"{path}: is {series.axes} {series.shape} {series.dtype}. Save it as one RGB image.")
        if series.axes == "SYX" or not page.is_tiled:
            # A strip is as wide as the image, so reading tile by tile would decode each one many times.
            _check_fits(path, page.imagelength * page.imagewidth)
            whole = series.asarray()
            levels: list[Any] = [np.moveaxis(whole, 0, -1) if series.axes == "SYX" else whole]
        else:
            import zarr

            stores = (series.aszarr(level=level) for level in range(len(series.levels)))
            levels = [zarr.open_array(on_failure.enter_context(store), mode="r") for store in stores]
        voxel_um = tiff_description(tiff, 1)[1]
        um_a_unit = {2: _UM_AN_INCH, 3: 10_000}.get(page.resolutionunit, 0)
        by_tags = [um_a_unit / per_unit if per_unit else None for per_unit in page.resolution[::-1]]
        mpp = believable(*(voxel_um[1:] if voxel_um else by_tags))
        return _slide(path, "TIFF", levels, mpp, page.iccprofile, on_failure.pop_all().close)


def open_picture(path: Path) -> Slide:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(path)
        except Image.DecompressionBombError:
            _check_fits(path, MAX_PIXELS_IN_MEMORY + 1)
            raise
    with image:
        _check_fits(path, image.width * image.height)
        x_dpi, y_dpi = image.info.get("dpi", (0, 0))
        mpp = believable(*(_UM_AN_INCH / float(dpi) if dpi else None for dpi in (y_dpi, x_dpi)))
        pixels = on_white(image.convert("RGBA") if image.has_transparency_data else image)
        return _slide(path, image.format or "picture", [pixels], mpp, image.info.get("icc_profile"), lambda: None)


def _check_fits(path: Path, pixels: int) -> None:
    if pixels > MAX_PIXELS_IN_MEMORY:
        raise PathioError(f"{path}: is untiled and over {MAX_PIXELS_IN_MEMORY:,} pixels. Save it as a tiled TIFF.")


def _slide(
    path: Path,
    name: str,
    levels: Sequence[Any],
    mpp: tuple[float, float] | None,
    icc: bytes | None,
    close: Callable[[], None],
) -> Slide:
    downsamples = tuple(levels[0].shape[1] / level.shape[1] for level in levels)

    def read(level: int, corner: tuple[float, float], size: tuple[int, int]) -> RGB:
        top, left = (round(px / downsamples[level]) for px in corner)
        rgb = np.full((*size, 3), 255, np.uint8)
        part = levels[level][max(top, 0) : max(top + size[0], 0), max(left, 0) : max(left + size[1], 0)]
        if part.size:
            rgb[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = as_rgb(part)
        return rgb

    to_srgb = srgb_converter(ImageCms.ImageCmsProfile(io.BytesIO(icc)) if icc else None)
    return Slide(path, name, levels[0].shape[:2], mpp, downsamples, (path,), read, to_srgb=to_srgb, close=close)
