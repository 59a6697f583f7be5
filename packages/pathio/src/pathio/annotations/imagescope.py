"""Aperio ImageScope's XML."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import shapely

from pathio.annotations.shapes import Annotation, Point, ellipse, number, outline

_FREEHAND, _RECTANGLE, _ELLIPSE, _ARROW, _RULER = "01234"
Stroke = tuple[list[Point], str]


def read_imagescope(root: Element) -> Iterator[Annotation]:
    for layer in root.iter("Annotation"):
        holes = shapely.union_all([found.geometry for found in _regions(layer, negative=True)])
        for found in _regions(layer, negative=False):
            yield Annotation(found.geometry.difference(holes), found.label)


def _regions(layer: Element, negative: bool) -> Iterator[Annotation]:
    strokes: list[Stroke] = []
    for region in layer.iter("Region"):
        points: list[Point] = [(number(v.get("X")), number(v.get("Y"))) for v in region.iter("Vertex")]
        kind, text = region.get("Type", _FREEHAND), region.get("Text", "")
        label = (text != "null" and text) or layer.get("Name", "")
        if (region.get("NegativeROA") == "1") != negative or kind == _RULER or not points:
            continue
        if kind == _FREEHAND:
            strokes.append((points, label))
        elif kind in (_ELLIPSE, _RECTANGLE) and len(points) == 2:
            yield Annotation(ellipse(*points) if kind == _ELLIPSE else outline(points).envelope, label)
        else:
            yield Annotation(outline(points), label)
    for points, label in _joined(strokes):
        yield Annotation(outline(points), label)


def _joined(strokes: list[Stroke]) -> Iterator[Stroke]:
    """A large outline is drawn in several strokes. One goes on with whichever starts much nearer than its own start."""
    while strokes:
        points, label = strokes.pop(0)
        while strokes and not _is_closed(points):
            ends = [
                (math.dist(points[-1], other[end]), i, end)
                for i, (other, _) in enumerate(strokes)
                if not _is_closed(other)
                for end in (0, -1)
            ]
            if not ends or min(ends)[0] > 0.25 * math.dist(points[0], points[-1]):
                break
            _, nearest, end = min(ends)
            other, other_label = strokes.pop(nearest)
            points, label = points + (other[::-1] if end else other), label or other_label
        yield points, label


def _is_closed(points: list[Point]) -> bool:
    return math.dist(points[0], points[-1]) <= 0.05 * sum(map(math.dist, points, points[1:]))
