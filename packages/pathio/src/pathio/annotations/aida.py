"""AIDA's JSON, versions 1 and 2."""

from collections.abc import Iterator
from typing import Any

import shapely
from shapely import affinity

from pathio.annotations.shapes import Annotation, Point, outline, repaired


def read_aida(content: dict[str, Any]) -> Iterator[Annotation]:
    names = {entry["id"]: entry["name"] for entry in content.get("classes", [])}
    for layer in content.get("annotation", content)["layers"]:
        for item in layer.get("items", []):
            yield Annotation(_item(item), str(item.get("class") or ""))
        for feature in layer.get("features", []):
            # Version 2 counts y upwards from the top edge.
            geometry = affinity.scale(shapely.geometry.shape(feature["geometry"]), 1, -1, origin=(0, 0))
            yield Annotation(repaired(geometry), str(names.get(feature.get("class"), "")))


def _item(item: dict[str, Any]) -> shapely.Geometry:
    if item["type"] == "rectangle":
        return shapely.box(item["x"], item["y"], item["x"] + item["width"], item["y"] + item["height"])
    if item["type"] == "circle":
        return shapely.Point(_point(item["center"])).buffer(item["radius"])
    return outline([_point(segment) for segment in item["segments"]])


def _point(segment: Any) -> Point:
    if isinstance(segment, dict):
        return _point(segment["point"]) if "point" in segment else (segment["x"], segment["y"])
    # Three pairs are a point and its two curve handles.
    return _point(segment[0]) if isinstance(segment[0], list) else (segment[0], segment[1])
