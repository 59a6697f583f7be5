"""A pyramid of arrays as a slide's pixels, whatever the order, the depth and the colour space of its planes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pathio.slide.gaps import Gaps, Pair, levels_seen, transparent
from pathio.slide.levels import level_reader
from pathio.volume.axes import NamedAxes
from pathio.volume.stains import colour_order

_SAMPLE_SIDE_PX, _SAMPLE_GRID = 256, 6
_CAMERA_BITS = (8, 10, 12, 14)
_OVERSHOOT = 1.1
"""Of lossy compression, and of the filters that make a pyramid."""


def is_picture(view: NamedAxes) -> bool:
    """One plane, in grey or colour, of 8 or 16 bits."""
    single = view.shape[0] == view.time_points == 1
    return single and view.n_channels in (1, 3, 4) and view.dtype.str[1:] in ("u1", "u2")


class Planes:
    """`names` are the channels'. `tagged_ycbcr` says that the decoder has not made them RGB, if the tag is right."""

    def __init__(
        self,
        views: Sequence[NamedAxes],
        downsamples: Sequence[float],
        names: Sequence[str | None],
        tagged_ycbcr: bool = False,
    ) -> None:
        self._views, self._downsamples, count = views, downsamples, views[0].n_channels
        self._order = [*(colour_order(names) or (0, 1, 2)), 3][:count] if count > 1 else [0]
        self.bits = 8 if views[0].dtype.itemsize == 1 else _bits_used(self._sample())
        self._is_ycbcr = tagged_ycbcr and count == 3 and _is_ycbcr(self._eight_bit(self._sample()))
        self.read = level_reader([view.shape[1:] for view in views], downsamples, self._crop)

    def transparent(self, wanted: float) -> Iterator[Gaps]:
        *_, (level, downsample) = levels_seen(self._downsamples, wanted)
        view = self._views[level]

        def alpha(corner: Pair, size: Pair) -> NDArray[Any]:
            rows, columns = (slice(at, at + side) for at, side in zip(corner, size, strict=True))
            return np.asarray(view.read([3], (slice(0, 1), rows, columns))[0, 0])

        if view.n_channels == 4:
            yield transparent(alpha, view.shape[1:], downsample, wanted)

    def _crop(self, level: int, rows: slice, columns: slice) -> NDArray[np.uint8]:
        planes = self._eight_bit(self._views[level].read(self._order, (slice(0, 1), rows, columns))[:, 0])
        pixels = planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1)
        if self._is_ycbcr:
            return np.asarray(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
        return pixels

    def _eight_bit(self, planes: NDArray[Any]) -> NDArray[np.uint8]:
        return planes if planes.itemsize == 1 else np.minimum(planes >> (self.bits - 8), 255).astype(np.uint8)

    def _sample(self) -> NDArray[Any]:
        """(colours, pixels), from all over the coarsest level."""
        view, side = self._views[-1], _SAMPLE_SIDE_PX
        starts = (range(0, size, max(side, size // _SAMPLE_GRID)) for size in view.shape[1:])
        regions = ((slice(0, 1), slice(y, y + side), slice(x, x + side)) for y, x in product(*starts))
        colours = self._order[:3]
        return np.hstack([view.read(colours, region)[..., ::2, ::2].reshape(len(colours), -1) for region in regions])


def _bits_used(sample: NDArray[Any]) -> int:
    """A camera of 12 bits is saved in 16, at either end of them, and few files say which. Glass is near its limit."""
    scanned = sample[(sample > 0) & (sample < 0xFFFF)]
    top = np.percentile(scanned, 99.9) if scanned.size else 0xFFFF
    return next((bits for bits in _CAMERA_BITS if top < _OVERSHOOT * 2**bits), 16)


def _is_ycbcr(sample: NDArray[np.uint8]) -> bool:
    """Bio-Formats keeps that tag on planes that it has made RGB. Glass tells: its chroma is 128, not near white."""
    scanned = sample[:, sample.min(axis=0) < 255].astype(float)
    if not scanned.size:
        return False
    first, *others = np.median(scanned[:, scanned[0] >= np.percentile(scanned[0], 90)], axis=1)
    return bool(sum(abs(other - 128) for other in others) < sum(abs(other - first) for other in others))
