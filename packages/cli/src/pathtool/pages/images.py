"""Tissue pictures with maps over them, as a page holds them inline."""

import base64
import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_MAX_PIXELS = 20_000_000
_MAX_SIDE_PX = 30_000


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def jpeg_uri(rgb: NDArray[Any]) -> str:
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])
    return data_uri("image/jpeg", encoded.tobytes())


def crop_uri(rgb: NDArray[np.uint8], corner_px: Sequence[float], side_px: float) -> str:
    """A square of the image, white where it reaches past the edge."""
    (top, left), side = map(round, corner_px), max(1, round(side_px))
    square, part = np.full((side, side, 3), 255, np.uint8), rgb[top : top + side, left : left + side]
    square[: part.shape[0], : part.shape[1]] = part
    return jpeg_uri(square)


class Picture:
    """What the `viewer` macro draws. A tall image is turned on its side, to fit a page."""

    def __init__(
        self,
        rgb: NDArray[np.uint8],
        pixel_um: float,
        corners_um: NDArray[Any],
        tile_um: float,
        maps: Mapping[str, NDArray[Any]],
        marked: Sequence[int],
    ) -> None:
        """Each map has a value from 0 to 1 for each tile, whose (y, x) corner is in `corners_um`."""
        self.height_um, self.width_um = (size * pixel_um for size in rgb.shape[:2])
        shrink = min(1.0, math.sqrt(3 * _MAX_PIXELS / rgb.size), _MAX_SIDE_PX / max(rgb.shape))
        shown: NDArray[Any] = rgb
        if shrink < 1:
            shown = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        y, x = np.asarray(corners_um, np.float64).reshape(-1, 2).T
        self.turned = self.height_um > 1.3 * self.width_um
        if self.turned:
            shown, y, x = cv2.rotate(shown, cv2.ROTATE_90_COUNTERCLOCKWISE), self.width_um - tile_um - x, y
            self.height_um, self.width_um = self.width_um, self.height_um
        self.uri, self.width_px, self.tile_um = jpeg_uri(shown), shown.shape[1], tile_um
        self.maps = {name: list(zip(x, y, values, strict=True)) for name, values in maps.items()}
        self.marked = [(x[index], y[index]) for index in marked]
        # A round length, short enough to stay in view at full size.
        longest = min(self.width_um / 5, 700 * self.width_um / self.width_px)
        lengths = [n * 10.0**power for power in range(-1, 5) for n in (1, 2, 5)]
        self.bar_um = max((length for length in lengths if length <= longest), default=lengths[0])
