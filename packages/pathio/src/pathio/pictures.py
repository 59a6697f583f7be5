"""PNG and JPEG files, which can only be decoded whole."""

import warnings
from pathlib import Path

from PIL import Image

from pathio.errors import PathioError

MAX_PIXELS_IN_MEMORY = 170_000_000

# Pillow warns from half of that limit on. A filter set for one call would not be safe among threads.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_picture_file(path: Path) -> Image.Image:
    try:
        image = Image.open(path)
    except Image.DecompressionBombError:
        check_fits(path, MAX_PIXELS_IN_MEMORY + 1)
        raise
    if (pixels := image.width * image.height) > MAX_PIXELS_IN_MEMORY:
        image.close()
        check_fits(path, pixels)
    return image


def check_fits(path: Path, pixels: int) -> None:
    if pixels > MAX_PIXELS_IN_MEMORY:
        raise PathioError(
            f"{path}: is untiled and over the limit of {MAX_PIXELS_IN_MEMORY:,} pixels. Save it as a tiled TIFF."
        )
