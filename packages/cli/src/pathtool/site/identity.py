"""Which slide a file says it is. Everything else about it comes from the export."""

from collections.abc import Mapping
from pathlib import Path

import pathio
from pathtool.site.export import Held
from pathtool.site.settings import IdentitySettings


def claimed_slide(path: Path, properties: Mapping[str, str], settings: IdentitySettings) -> tuple[str, str]:
    """The slide's identifier and where it was read. Raises `Held` unless all the sources there are agree."""
    claims = {}
    for name in settings.barcode_properties:
        if barcode := properties.get(name, "").strip():
            match = settings.barcode_pattern.fullmatch(barcode)
            if not match or not match["slide"]:
                raise Held(f"its barcode, {barcode!r}, does not fit identity.barcode_pattern.")
            claims[name] = match["slide"]
    # The files of a DICOM slide have no names of their own.
    name = path.parent.name if path.suffix.lower() == ".dcm" else pathio.slide_name(path)
    if settings.name_pattern and (match := settings.name_pattern.fullmatch(name)) and match["slide"]:
        claims["file name"] = match["slide"]
    if not claims:
        remedy = "its name does not fit" if settings.name_pattern else "there is no"
        raise Held(f"it has no barcode, and {remedy} identity.name_pattern.")
    if len({slide.casefold() for slide in claims.values()}) > 1:
        raise Held(", but ".join(f"its {source} says {slide}" for source, slide in claims.items()) + ".")
    return next(iter(claims.values())), " and ".join(claims)
