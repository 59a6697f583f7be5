"""What every slide reader returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError, decoding
from pathio.slide.gaps import Gaps

RGB = NDArray[np.uint8]
MAX_SIDE_PX = 1_000_000
MAX_PIXELS = 200_000_000_000
_STORED_MPP_RANGE = (0.05, 40.0)
"""Beyond it lie printing resolutions: 600 dpi is 42 um a pixel, and 72 dpi is 353."""


@dataclass(frozen=True)
class Slide:
    """An RGB image whose pixels stay on disk until `read`. Pairs are (y, x), from the scanned area's corner."""

    path: Path
    format: str
    shape: tuple[int, int]
    mpp: tuple[float, float] | None
    """Micrometres a pixel at full resolution."""
    downsamples: tuple[float, ...]
    sources: tuple[Path, ...]
    reader: Callable[[int, tuple[float, float], tuple[int, int]], RGB]
    """(level, corner in full-resolution pixels, size in the level's pixels); white where nothing was scanned."""
    origin_px: tuple[int, int] = (0, 0)
    """Where the scanned area starts in the file's own coordinates."""
    properties: Mapping[str, str] = field(default_factory=dict)
    to_srgb: Callable[[RGB], RGB] = lambda rgb: rgb
    close: Callable[[], None] = lambda: None
    gaps: Callable[[float], Iterable[Gaps]] = lambda downsample: ()
    """Where the file holds no pixels, at least as finely as that downsample shows, in the file's own coordinates."""

    def __post_init__(self) -> None:
        check_size(self.path, self.shape)

    @property
    def pixel_um(self) -> NDArray[np.float64]:
        if self.mpp is None:
            raise PathioError(f"{self.path}: stores no pixel size, or only a printing resolution. Give it with `mpp`.")
        return np.array(self.mpp)

    @property
    def size_um(self) -> NDArray[np.float64]:
        return np.asarray(self.pixel_um * self.shape)

    def read(self, corner_um: tuple[float, float], shape: tuple[int, int], mpp: float) -> RGB:
        """`shape` pixels of exactly `mpp`, made from the coarsest level that is fine enough."""
        import cv2

        scale = mpp / self.pixel_um
        # Pyramids round their sizes, so a level of 4.003 is still the one for a scale of 4.
        level = max((i for i, d in enumerate(self.downsamples) if d <= scale.min() * 1.02), default=0)
        height, width = (max(1, round(n)) for n in shape * scale / self.downsamples[level])
        top, left = corner_um / self.pixel_um
        with decoding(self.path):
            rgb = self.reader(level, (top, left), (height, width))
            if (height, width) != shape:
                method = cv2.INTER_AREA if width > shape[1] else cv2.INTER_LINEAR
                rgb = np.asarray(cv2.resize(rgb, shape[::-1], interpolation=method), np.uint8)
            return self.to_srgb(rgb)

    def overview(self, mpp: float) -> RGB:
        """The whole slide, read in pieces so that one without a pyramid needs little memory."""
        rows, columns = self._shape_at(mpp)
        finest = max((d for d in self.downsamples if d * self.pixel_um.max() <= mpp * 1.02), default=1.0)
        step = int(np.clip(2048 * finest * self.pixel_um.min() / mpp, 1, 2048))
        whole = np.empty((rows, columns, 3), np.uint8)
        for y in range(0, rows, step):
            for x in range(0, columns, step):
                piece = whole[y : y + step, x : x + step]
                piece[...] = self.read((y * mpp, x * mpp), (piece.shape[0], piece.shape[1]), mpp)
        return whole

    def unscanned(self, mpp: float) -> NDArray[np.bool_]:
        """For each pixel of `overview(mpp)`, whether the file has none there: a tile never written, or transparency.

        All False where the format cannot tell. Scanners leave out glass as a matter of course.
        """
        shape, scale = self._shape_at(mpp), mpp / self.pixel_um
        y_px, x_px = (self.origin_px[i] + (np.arange(shape[i]) + 0.5) * scale[i] for i in (0, 1))
        found = np.zeros(shape, bool)
        with decoding(self.path):
            for gaps in self.gaps(scale.min()):
                if gaps.cells.any():
                    found |= gaps.at(y_px, x_px)
        return found

    def _shape_at(self, mpp: float) -> tuple[int, int]:
        rows, columns = np.ceil(self.size_um / mpp).astype(int).tolist()
        return rows, columns

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_size(path: Path, shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_SIDE_PX or shape[0] * shape[1] > MAX_PIXELS:
        raise PathioError(
            f"{path}: its header gives {shape[1]} x {shape[0]} pixels; the limits are {MAX_SIDE_PX:,} a side and "
            f"{MAX_PIXELS:,} in all. If the header is right, crop it."
        )


def believable(y_mpp: float | None, x_mpp: float | None) -> tuple[float, float] | None:
    low, high = _STORED_MPP_RANGE
    return (y_mpp, x_mpp) if y_mpp and x_mpp and low <= min(y_mpp, x_mpp) <= max(y_mpp, x_mpp) <= high else None
