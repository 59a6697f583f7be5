"""QuPath's GeoJSON. Its origin is the corner of the scanned area."""

from collections.abc import Iterator
from typing import Any

import shapely

from pathio.annotations.shapes import Annotation, repaired

_DETECTED = ("cell", "detection", "tile", "PathCellObject", "PathDetectionObject", "PathTileObject")


def read_qupath(content: Any) -> Iterator[Annotation]:
    features = content if isinstance(content, list) else content.get("features", [content])
    # Cells and tiles are a program's output, which is often exported with the outlines that it was run in.
    for feature in [feature for feature in features if not _is_detected(feature)] or features:
        stored = (feature.get("properties") or {}).get("classification") or {}
        label = stored if isinstance(stored, str) else stored.get("name") or ": ".join(stored.get("names", []))
        yield Annotation(repaired(shapely.geometry.shape(feature.get("geometry", feature))), label)


def _is_detected(feature: dict[str, Any]) -> bool:
    properties = feature.get("properties") or {}
    return (properties.get("objectType") or properties.get("object_type") or feature.get("id")) in _DETECTED
