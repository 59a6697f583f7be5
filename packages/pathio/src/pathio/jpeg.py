"""The JPEG tiles of a TIFF, whose colour space is stated twice: by a tag, and by the stream itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np

JPEG, RGB, YCBCR = 7, 2, 6
"""TIFF's numbers for the compression, and for two photometric interpretations."""
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
"""The marker for colours that are not YCbCr, which is what a decoder assumes of a stream that does not say."""
_APP0, _APP14, _SCAN, _FRAMES = 0xE0, 0xEE, 0xDA, (0xC0, 0xC1, 0xC2)


def has_jpeg_tiles(page: Any) -> bool:
    """Of three 8-bit colours, together or in a plane each."""
    layout = (page.compression, page.samplesperpixel, page.bitspersample)
    return bool(page.is_tiled) and layout == (JPEG, 3, 8) and page.photometric in (RGB, YCBCR)


def decode_jpeg_tile(page: Any, data: bytes) -> Any:
    """Strict, because other decoders paint the rest of a damaged tile grey and say nothing."""
    import simplejpeg  # type: ignore[import-untyped]

    key = page.keyframe
    grey = key.planarconfig == 2
    colours = _ADOBE_RGB if not grey and key.photometric == RGB and stream_colours(data) is None else b""
    whole = b"".join((data[:2], colours, (page.jpegtables or b"")[2:-2], data[2:]))
    buffer = np.empty((*key.tile, 1 if grey else 3), np.uint8)
    return simplejpeg.decode_jpeg(whole, "GRAY" if grey else "RGB", strict=True, buffer=buffer)


def stream_colours(data: bytes) -> int | None:
    """RGB or YCBCR, if the stream says which. Its encoder knew, so it is believed before the tag."""
    for marker, body in _segments(data):
        if marker == _APP0 and body.startswith(b"JFIF"):
            return YCBCR
        if marker == _APP14 and body.startswith(b"Adobe"):
            return YCBCR if any(body[11:12]) else RGB
        if marker in _FRAMES:
            names, sampling = body[6::3], body[7::3]
            return RGB if names == b"RGB" else YCBCR if len(set(sampling)) > 1 else None
    return None


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 2
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != _SCAN:
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        yield data[at + 1], data[at + 4 : end]
        at = end
