"""Aperio ImageScope's XML, and HALO's, which has the same layout with other words."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import shapely

from pathio.annotations.shapes import Annotation, Point, ellipse, number, outline
from pathio.annotations.strokes import Stroke, joined
from pathio.errors import PathioError

_HALO_NAMES = {"0": "Polygon", "1": "Rectangle", "2": "Ellipse", "4": "Ruler"}


def read_imagescope(root: Element) -> Iterator[Annotation]:
    if root.find(".//Region/Vertices/*") is not None and not any(map(_points, root.iter("Region"))):
        raise PathioError("its regions have no vertices as ImageScope or HALO writes them")
    for layer in root.iter("Annotation"):
        holes = shapely.STRtree([found.geometry for found in _regions(layer, negative=True)])
        for found in _regions(layer, negative=False):
            # A region that lies wholly inside a hole is an island in it.
            met = holes.geometries.take(holes.query(found.geometry))
            cut = shapely.union_all(met[~shapely.contains_properly(met, found.geometry)])
            yield Annotation(found.geometry.difference(cut), found.label)


def _regions(layer: Element, negative: bool) -> Iterator[Annotation]:
    strokes: list[Stroke] = []
    for region in layer.iter("Region"):
        points, kind, text = _points(region), region.get("Type", "0"), region.get("Text", "")
        kind, label = _HALO_NAMES.get(kind, kind), (text != "null" and text) or layer.get("Name", "")
        if (region.get("NegativeROA") == "1") != negative or kind == "Ruler" or not points:
            continue
        if kind == "Polygon":
            strokes.append((points, label))
        elif kind in ("Ellipse", "Rectangle") and len(points) == 2:
            yield Annotation(ellipse(*points) if kind == "Ellipse" else outline(points).envelope, label)
        else:
            yield Annotation(outline(points), label)
    for points, label in joined(strokes):
        yield Annotation(outline(points), label)


def _points(region: Element) -> list[Point]:
    return [(number(v.get("X")), number(v.get("Y"))) for v in region.iter() if v.tag in ("Vertex", "V")]
