"""Tissue pictures with maps over them, as a page holds them inline."""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

_MAX_PIXELS = 20_000_000
_MAX_SIDE_PX = 30_000
_SHADES = 25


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


@dataclass(frozen=True)
class Region:
    path: str
    """SVG's."""
    x: float
    y: float
    """The top left of its bounds."""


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
        self.turned = self.height_um > 1.3 * self.width_um
        if self.turned:
            shown = cv2.rotate(shown, cv2.ROTATE_90_COUNTERCLOCKWISE)
            self.height_um, self.width_um = self.width_um, self.height_um
        self.uri, self.width_px, self.tile_um = jpeg_uri(shown), shown.shape[1], tile_um
        y, x = np.asarray(corners_um, np.float64).reshape(-1, 2).T
        self.marked = [self.region(shapely.box(x[i], y[i], x[i] + tile_um, y[i] + tile_um)) for i in marked]
        self.hatched: dict[str, Region] = {}
        self.labels: dict[str, Region] = {}
        if self.turned:
            y, x = self.height_um - tile_um - x, y
        squares = np.array(
            [f"M{a:.0f} {b:.0f}h{tile_um:g}v{tile_um:g}h-{tile_um:g}z" for a, b in zip(x, y, strict=True)]
        )
        # A path for each shade keeps the page small, though a slide may have 100,000 squares.
        shades = {name: np.round(values * _SHADES).astype(int) for name, values in maps.items()}
        self.maps = {
            name: {shade / _SHADES: "".join(squares[of == shade]) for shade in np.unique(of[of > 0]).tolist()}
            for name, of in shades.items()
        }
        # A round length, short enough to stay in view at full size.
        longest = min(self.width_um / 5, 700 * self.width_um / self.width_px)
        lengths = [n * 10.0**power for power in range(-1, 5) for n in (1, 2, 5)]
        self.bar_um = max((length for length in lengths if length <= longest), default=lengths[0])

    def region(self, geometry: shapely.Geometry) -> Region:
        """Of polygons or a point, whose x and y are micrometres in the image as it was given."""
        if self.turned:
            geometry = shapely.transform(geometry, lambda xy: np.column_stack([xy[:, 1], self.height_um - xy[:, 0]]))
        rings = shapely.get_rings(shapely.get_parts(geometry))
        path = "".join("M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in ring.coords) + "z" for ring in rings)
        return Region(path, *geometry.bounds[:2])
