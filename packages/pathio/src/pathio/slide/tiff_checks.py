"""What must be known of a TIFF before OpenSlide is given it."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from pathio.errors import PathioError
from pathio.jpeg import JPEG, YCBCR, has_jpeg_tiles, stream_colours
from pathio.slide.record import check_size

_SEGMENTS_CHECKED = 64
_BLOCK_BYTES = 4096


def check_tiff(path: Path) -> bool:
    """Refuse a file that is still being copied, which OpenSlide reads as black. Returns whether it may read this."""
    with tifffile.TiffFile(path) as tiff:
        first, file = tiff.pages.first, tiff.filehandle
        check_size(path, (first.imagelength, first.imagewidth))
        if any(_is_unfinished(file, page) for page in tiff.pages):
            raise PathioError(f"{path}: is only partly written. Wait for the copy to end, or copy it again.")
        if tiff.is_ome:
            return False  # It would take it for a plain TIFF, and miss its pyramid and its pixel size.
        # Other vendors' tiles are placed by metadata that only OpenSlide reads.
        placed = tiff.is_philips or tiff.is_bif or tiff.is_scn or tiff.is_ndpi
        return placed or not any(_is_misread(file, page) for page in tiff.pages)


def _is_misread(file: Any, page: Any) -> bool:
    """OpenSlide keeps the top 8 bits of a sample, and believes the tag that names the colour space."""
    if not (key := page.keyframe).is_tiled:
        return False
    if key.bitspersample > 8 or (key.planarconfig == 2 and (key.photometric == YCBCR or key.compression == JPEG)):
        return True
    if not has_jpeg_tiles(key):
        return False
    largest = np.argmax(page.databytecounts)
    file.seek(page.dataoffsets[largest])
    return stream_colours(file.read(page.databytecounts[largest])) not in (None, key.photometric)


def _is_unfinished(file: Any, page: Any) -> bool:
    """A copy in progress is too short, or has its full length and ends in zeros."""
    stored = sorted((at, n) for at, n in zip(page.dataoffsets, page.databytecounts, strict=True) if n)
    if not stored or sum(stored[-1]) > file.size:
        return bool(stored)
    if page.keyframe.compression == 1:
        return _breaks_off(file, page.keyframe, stored)
    # Compressed data is never all zeros. The end of a tile may be padding; that of a strip never is.
    for offset, count in stored[:: -max(1, len(stored) // _SEGMENTS_CHECKED)]:
        file.seek(offset if page.keyframe.is_tiled else offset + count - min(count, _BLOCK_BYTES))
        if not any(file.read(min(count, _BLOCK_BYTES))):
            return True
    return False


def _breaks_off(file: Any, page: Any, stored: list[tuple[int, int]]) -> bool:
    """Uncompressed black is zeros too. But a scanned area ends with a whole row, and a copy at any byte or block."""
    row_bytes = -(-(page.tilewidth or page.imagewidth) * page.shaped[4] * page.bitspersample // 8)
    piece = max(2, (1 << 20) // row_bytes) * row_bytes
    for offset, count in reversed(stored):
        for start in reversed(range(offset, offset + count, piece)):
            file.seek(start)
            if not (data := file.read(min(piece, offset + count - start)).rstrip(b"\0")):
                continue
            end = start + len(data)
            last_row = offset + (end - 1 - offset) // row_bytes * row_bytes
            if end + (page.is_tiled * count or _BLOCK_BYTES) > sum(stored[-1]):
                return False
            file.seek(max(offset, last_row - row_bytes))
            above = len(file.read(row_bytes).rstrip(b"\0")) if last_row > offset else end - last_row
            return end - last_row < above - page.shaped[4] or (end % _BLOCK_BYTES == 0 and end < offset + count)
    return True
