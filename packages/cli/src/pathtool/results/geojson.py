"""Outlines as QuPath's GeoJSON."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from pathtool.errors import PathtoolError
from pathtool.files import write_json
from pathtool.records import Json


def annotation(outline: object, kind: str = "", colour: Sequence[int] = (), **more: object) -> Json:
    """`outline` is a GeoJSON geometry, and `kind` its class."""
    of_class: Json = {"name": kind, "color": list(colour)} if colour else {"name": kind}
    classed = {"classification": of_class} if kind else {}
    return {"type": "Feature", "geometry": outline, "properties": {"objectType": "annotation", **classed, **more}}


def write_annotations(path: Path, annotations: Iterable[Json]) -> None:
    write_json(path, {"type": "FeatureCollection", "features": list(annotations)})


def read_outlines(path: Path, count: int) -> list[Json]:
    """Of a result that says how many it has."""
    try:
        features = json.loads(path.read_bytes())["features"] if count else []
        return [feature["geometry"] for _, feature in zip(range(count), features, strict=True)]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PathtoolError(f"{path}: is missing or damaged. Run its input again with --overwrite.") from error
