"""One 2D image file, as a slice of a volume."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from pathio.errors import PathioError, decoding
from pathio.kinds import PICTURES, TIFFS, visible
from pathio.volume.axes import FEW_CHANNELS
from pathio.volume.ome_xml import find_ome_xml
from pathio.volume.record import MAX_PLANE_PIXELS
from pathio.volume.tiff_stack import is_rgb, open_tiff_stack


def slice_files(folder: Path) -> list[Path]:
    """The folder's images, or none if they are whole stacks, or the parts of an OME-TIFF."""
    images = [path for path in visible(folder) if path.suffix.lower() in (*TIFFS, *PICTURES) and path.is_file()]
    for tiff in (path for path in images if path.suffix.lower() in TIFFS):
        # If this file cannot be read, the next tells what the folder is, and this one fails when its turn comes.
        with suppress(PathioError), decoding(tiff):
            try:
                ome = find_ome_xml(tiff)
            except PathioError:
                return []
            return [] if (ome and ome.parts) or open_tiff_stack(tiff).shape[0] > 1 else images
    return images


def decode_slice(file: Path) -> tuple[NDArray[Any], bool]:
    """The pixels as (channels, y, x), and whether they are stored as red, green and blue."""
    with decoding(file):
        image, as_colour = _decode_tiff(file) if file.suffix.lower() in TIFFS else _decode_picture(file)
    if image.ndim == 2:
        return image[np.newaxis], False
    if image.ndim > 3 or min(image.shape) > FEW_CHANNELS:
        raise PathioError(f"{file}: is a stack {image.shape} among single slices. Move it out of the folder.")
    image = np.moveaxis(image, int(np.argmin(image.shape)), 0)
    if as_colour and len(image) == 4:
        # Nothing was imaged where it is transparent. Grey images are fluorescence, whose medium is black.
        image = image[:3] if is_grey(image) else np.where(image[3] == 0, image.max(), image[:3])
    return image, as_colour


def is_grey(image: NDArray[Any]) -> bool:
    return bool((image[1:3] == image[0]).all())


def has_colour(files: Sequence[Path]) -> bool:
    """Several are looked at, since a slice of blank glass is grey even in a colour series."""
    for index in dict.fromkeys(len(files) * quarter // 4 for quarter in (2, 1, 3)):
        image, as_colour = decode_slice(files[index])
        if not as_colour or not is_grey(image):
            return as_colour
    return False


def _decode_tiff(file: Path) -> tuple[NDArray[Any], bool]:
    if ome := find_ome_xml(file):
        ome.check_size()
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        _check_size(file, max(page.imagelength * page.imagewidth, tiff.series[0].size // FEW_CHANNELS))
        return tiff.asarray(), is_rgb(page)


def _decode_picture(file: Path) -> tuple[NDArray[Any], bool]:
    from pathio.pictures import open_picture_file

    with open_picture_file(file) as opened:
        image = opened.convert("RGB") if opened.mode in ("P", "CMYK") else opened
        return np.asarray(image), image.mode in ("RGB", "RGBA")


def _check_size(file: Path, pixels: int) -> None:
    if pixels > MAX_PLANE_PIXELS:
        raise PathioError(
            f"{file}: is over the limit of {MAX_PLANE_PIXELS:,} pixels for a slice. Crop or downsample it."
        )
