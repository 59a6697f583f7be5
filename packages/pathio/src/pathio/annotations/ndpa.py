"""Hamamatsu's NDPA, in nanometres from the centre of the glass slide."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from pathio.annotations.shapes import Annotation, Point, ellipse, number, outline
from pathio.errors import PathioError
from pathio.slide.record import Slide


def read_ndpa(root: Element, slide: Slide | None) -> Iterator[Annotation]:
    if slide is None or "hamamatsu.XOffsetFromSlideCentre" not in slide.properties:
        raise PathioError("NDPA outlines can be placed only on the NDPI slide that they were drawn on")
    x_offset, y_offset = (float(slide.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY")
    (y_nm, x_nm), (height, width) = 1000 * slide.pixel_um, slide.shape

    def pixel(element: Element, shift_nm: float = 0.0) -> Point:
        x, y = (number(element.findtext(axis)) + shift_nm for axis in "xy")
        return (x - x_offset) / x_nm + width / 2, (y - y_offset) / y_nm + height / 2

    for view in root.iter("ndpviewstate"):
        for shape in view.iter("annotation"):
            kind, label = shape.get("type"), (view.findtext("title") or "").strip()
            if kind == "circle":
                radius = number(shape.findtext("radius"))
                yield Annotation(ellipse(pixel(shape, -radius), pixel(shape, radius)), label)
            elif kind in ("pin", "freehand"):
                points = [shape] if kind == "pin" else shape.iter("point")
                yield Annotation(outline([pixel(point) for point in points]), label)
            elif kind != "linearmeasure":
                raise PathioError(f"it has a mark of type {kind}, which outlines nothing")
