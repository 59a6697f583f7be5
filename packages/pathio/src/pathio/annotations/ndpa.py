"""Hamamatsu's NDPA, in nanometres from the centre of the glass slide."""

from xml.etree.ElementTree import Element

import shapely

from pathio.annotations.shapes import Annotation, Point, ellipse, number, outline
from pathio.annotations.strokes import Stroke, is_closed, joined
from pathio.errors import PathioError
from pathio.slide.record import Slide

_RING_GAP = 0.25
"""Of an open line's length. A ring drawn by hand seldom meets itself; three quarters of a circle is 0.3."""


def read_ndpa(root: Element, slide: Slide | None) -> list[Annotation]:
    """Open lines and arrows only point at things, so they are returned just where nothing is outlined or pinned."""
    if slide is None or "hamamatsu.XOffsetFromSlideCentre" not in slide.properties:
        raise PathioError("NDPA outlines can be placed only on the NDPI slide that they were drawn on")
    x_offset, y_offset = (float(slide.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY")
    (y_nm, x_nm), (height, width) = 1000 * slide.pixel_um, slide.shape

    def pixel(element: Element, shift_nm: float = 0.0, end: str = "") -> Point:
        x, y = (number(element.findtext(axis + end)) + shift_nm for axis in "xy")
        return (x - x_offset) / x_nm + width / 2, (y - y_offset) / y_nm + height / 2

    marks, arrows, strokes = list[Annotation](), list[Annotation](), list[Stroke]()
    for view in root.iter("ndpviewstate"):
        for shape in view.iter("annotation"):
            kind, label = shape.get("type"), (view.findtext("title") or "").strip()
            points = [pixel(point) for point in ([shape] if kind == "pin" else shape.iter("point"))]
            if kind == "circle":
                radius = number(shape.findtext("radius"))
                marks.append(Annotation(ellipse(pixel(shape, -radius), pixel(shape, radius)), label))
            elif kind == "pointer":
                arrows.append(Annotation(shapely.LineString([pixel(shape, end=end) for end in "12"]), label))
            elif kind == "freehand" and shape.findtext("closed", "1").strip() == "0" and len(points) > 1:
                strokes.append((points, label))
            elif kind in ("pin", "freehand"):
                marks.append(Annotation(outline(points), label))
            elif kind != "linearmeasure":
                raise PathioError(f"it has a mark of type {kind}, which outlines nothing")
    lines = list(joined(strokes))
    marks += [Annotation(outline(points), label) for points, label in lines if is_closed(points, _RING_GAP)]
    return marks or arrows + [Annotation(shapely.LineString(points), label) for points, label in lines]
