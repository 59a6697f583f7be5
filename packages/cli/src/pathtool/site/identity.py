"""Which slide a file says it is. Everything else about it comes from the export."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import pathio
from pathtool.site.export import Held
from pathtool.site.settings import IdentitySettings


class Unnamed(Held):
    pass


def barcodes_in(properties: Mapping[str, str], settings: IdentitySettings) -> dict[str, str]:
    return {
        name: barcode
        for name, value in properties.items()
        if any(fnmatchcase(name, wanted) for wanted in settings.barcode_properties)
        and (barcode := _decoded(value.strip()) if name.startswith("mirax.") else value.strip())
    }


def _decoded(value: str) -> str:
    """MIRAX has no public specification, so its barcode is taken for Base64 only if that gives plain text."""
    with suppress(ValueError):
        if re.fullmatch(r"[\w\-./;:, ]{4,}", text := base64.b64decode(value, validate=True).decode("ascii")):
            return text.strip()
    return value


def claimed_slide(path: Path, barcodes: Mapping[str, str], settings: IdentitySettings) -> tuple[str, str]:
    """The slide's identifier and where it was read. Raises `Held` unless all the sources there are agree."""
    claims = {}
    for name, barcode in barcodes.items():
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
        raise Unnamed(f"it has no barcode, and {remedy} identity.name_pattern.")
    if len({slide.casefold() for slide in claims.values()}) > 1:
        raise Held(", but ".join(f"its {source} says {slide}" for source, slide in claims.items()) + ".")
    return next(iter(claims.values())), " and ".join(claims)
