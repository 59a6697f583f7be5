"""An outline, and the geometry that all formats build theirs from."""

from collections.abc import Sequence
from dataclasses import dataclass

import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

Point = Sequence[float]


@dataclass(frozen=True)
class Annotation:
    geometry: BaseGeometry
    """x, y in full-resolution pixels."""
    label: str = ""


def outline(points: Sequence[Point]) -> BaseGeometry:
    """The area inside a ring, which may be open or cross itself; a point or a line if there is no area."""
    if len(points) < 3:
        return shapely.MultiPoint(points).convex_hull
    return repaired(shapely.Polygon(points))


def repaired(geometry: BaseGeometry) -> BaseGeometry:
    return geometry if geometry.is_valid else shapely.make_valid(geometry, method="structure")


def ellipse(corner: Point, opposite: Point) -> BaseGeometry:
    (left, top), (right, bottom) = corner, opposite
    circle = shapely.Point((left + right) / 2, (top + bottom) / 2).buffer(1)
    return repaired(affinity.scale(circle, abs(right - left) / 2, abs(bottom - top) / 2))


def number(text: str | None) -> float:
    """Some tools write coordinates with the computer's own decimal comma."""
    return float((text or "").replace(",", "."))
