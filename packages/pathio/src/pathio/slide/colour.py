"""Stored pixels to the 8-bit sRGB that everything else takes."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from pathio.slide.record import RGB


def on_white(image: Image.Image) -> RGB:
    """Transparent pixels were never scanned. They are glass, not black."""
    if image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image.convert("RGB"))


def as_rgb(pixels: NDArray[Any]) -> RGB:
    """(y, x) grey or (y, x, 3 or 4), of 8 bits."""
    return pixels if pixels.shape[2:] == (3,) else on_white(Image.fromarray(pixels))


def srgb_converter(profile: ImageCms.ImageCmsProfile | bytes | None) -> Callable[[RGB], RGB]:
    if isinstance(profile, bytes):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else None
    if profile is None or profile.profile.xcolor_space.strip() != "RGB":
        return lambda rgb: rgb
    transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), "RGB", "RGB")
    return lambda rgb: np.asarray(transform.apply(Image.fromarray(rgb)))
