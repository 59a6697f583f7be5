"""Telling the false-coloured sections of a volume from slides that merely have numbered names."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from pathio.errors import PathioError, decoding
from pathio.kinds import TIFFS
from pathio.volume.slice_files import decode_slice

_THUMBNAIL_PIXELS = 128**2
_ALIKE = 0.3
_FAR_APART = 10


def are_sections(numbered: Mapping[int, Path]) -> bool:
    """Whether two neighbours have one size, and the same detail in the same places without being copies.

    Sections far apart share no detail, but have evenly spaced numbers such as 246, 291, 335.
    """
    pair, steps = list(numbered.values())[(len(numbered) - 1) // 2 :][:2], np.diff(list(numbered))
    with suppress(PathioError):
        if len(pair) == 2 and not any(map(_is_pyramid, pair)):
            first, second = (decode_slice(file)[0] for file in pair)
            if first.shape == second.shape and not np.array_equal(first, second):
                a, b = _detail(first), _detail(second)
                spaced = len(steps) > 1 and steps.min() >= _FAR_APART and np.ptp(steps) <= 1
                return bool(spaced or np.vdot(a, b) > _ALIKE * np.linalg.norm(a) * np.linalg.norm(b))
    return False


def _is_pyramid(file: Path) -> bool:
    if file.suffix.lower() not in TIFFS:
        return False
    with decoding(file), tifffile.TiffFile(file) as tiff:
        return bool(tiff.pages.first.is_tiled and (len(tiff.pages) > 1 or tiff.pages.first.subifds))


def _detail(image: NDArray[Any]) -> NDArray[Any]:
    plane = image[len(image) // 2].astype(np.float32)
    scale = min(1.0, (_THUMBNAIL_PIXELS / plane.size) ** 0.5)
    size = [max(1, round(side * scale)) for side in plane.shape[::-1]]
    small = cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
    return np.asarray(small - cv2.GaussianBlur(small, (0, 0), 2))
