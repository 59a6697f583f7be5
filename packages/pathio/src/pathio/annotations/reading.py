"""From a file of outlines to the reader of its format."""

from collections.abc import Iterable
from pathlib import Path

import shapely
from shapely import affinity

from pathio.annotations.aida import read_aida
from pathio.annotations.asap import read_asap
from pathio.annotations.imagescope import read_imagescope
from pathio.annotations.ndpa import read_ndpa
from pathio.annotations.qupath import read_qupath
from pathio.annotations.shapes import Annotation
from pathio.documents import MAX_BYTES, read_json, read_xml
from pathio.errors import PathioError, decoding
from pathio.slide.record import Slide

MAX_VERTICES = 2_000_000


def read_annotations(path: str | Path, slide: Slide | None = None) -> list[Annotation]:
    """Outlines from QuPath, ASAP, ImageScope, HALO, NDPA or AIDA, in pixels from `slide`'s scanned area's corner."""
    path = Path(path)
    top, left = slide.origin_px if slide else (0, 0)
    try:
        with decoding(path):
            if path.stat().st_size > MAX_BYTES:
                raise PathioError(f"it is over the limit of {MAX_BYTES >> 20} MB")
            found, from_scanned_area = _parse(path, slide)
            annotations = [annotation for annotation in found if not annotation.geometry.is_empty]
            if shapely.get_num_coordinates([a.geometry for a in annotations]).sum() > MAX_VERTICES:
                raise PathioError(f"it is over the limit of {MAX_VERTICES:,} vertices")
    except PathioError as error:
        if error.__cause__:
            raise
        raise PathioError(f"{path}: {error}. Export just the outlines, as QuPath GeoJSON.") from error
    if from_scanned_area:
        return annotations
    return [Annotation(affinity.translate(a.geometry, -left, -top), a.label) for a in annotations]


def _parse(path: Path, slide: Slide | None) -> tuple[Iterable[Annotation], bool]:
    """The outlines, and whether their origin is already the scanned area's corner."""
    if path.suffix.lower() in (".json", ".geojson"):
        content = read_json(path)
        is_aida = isinstance(content, dict) and "layers" in content.get("annotation", content)
        return (read_aida(content), False) if is_aida else (read_qupath(content), True)
    root = read_xml(path)
    if root.tag == "annotations":
        return read_ndpa(root, slide), True
    if root.tag not in ("ASAP_Annotations", "Annotations"):
        raise PathioError("it is not from ASAP, ImageScope, HALO or NDP.view")
    return (read_asap if root.tag == "ASAP_Annotations" else read_imagescope)(root), False
