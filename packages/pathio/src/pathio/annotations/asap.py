"""ASAP's XML."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import shapely

from pathio.annotations.shapes import Annotation, number, outline


def read_asap(root: Element) -> Iterator[Annotation]:
    for element in root.iter("Annotation"):
        coordinates = sorted(element.iter("Coordinate"), key=lambda c: int(c.get("Order", 0)))
        points = [(number(c.get("X")), number(c.get("Y"))) for c in coordinates]
        kind, group = element.get("Type"), element.get("PartOfGroup", "None")
        if kind != "Measurement":
            geometry = shapely.MultiPoint(points) if kind == "PointSet" else outline(points)
            yield Annotation(geometry, "" if group == "None" else group)
