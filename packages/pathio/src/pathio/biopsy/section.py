"""One two-channel slice of a biopsy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.false_colour import false_colour, levelling_gain, stain
from pathio.biopsy.survey import Survey, survey

_MOST_CLIPPED = 0.03
"""Of the tissue. A patch's own window clips the brightest hundredth in any case."""


@dataclass(frozen=True, eq=False)
class Section:
    index: int
    pixels: NDArray[Any]
    """(2, rows, columns): nuclear, then cytoplasm, as stored."""
    pixel_um: tuple[float, float]

    def resampled(self, pixel_um: float) -> list[NDArray[Any]]:
        """Both channels on square pixels of that size."""
        return [_resample(channel, self.pixel_um, pixel_um) for channel in self._usable]

    @cached_property
    def survey(self) -> Survey:
        """Where the tissue is and how bright. It depends on this slice alone."""
        return survey(*self.resampled(1.0))

    @cached_property
    def even_survey(self) -> Survey:
        """The same, once the fading of the light across the slice is undone."""
        return survey(*self.resampled(1.0), even_light=True)

    @property
    def clipped_share(self) -> float:
        """Of the tissue, what the nuclear channel has at its very highest value."""
        nuclear, tissue = self._usable[0], self.survey.mask.mean()
        return min(1.0, float(np.mean(nuclear == nuclear.max()) / tissue)) if tissue and np.ptp(nuclear) else 0.0

    @property
    def exposure_warning(self) -> str | None:
        if (share := self.clipped_share) <= _MOST_CLIPPED:
            return None
        return (
            f"The nuclear channel is saturated: in slice {self.index}, {share:.0%} of the tissue is clipped at its "
            "highest value, so risks may be wrong. Image or export it again with a lower exposure."
        )

    def false_colour(self, pixel_um: float | None = None) -> NDArray[np.uint8]:
        """The section in H&E colours (RGB), at full resolution unless a pixel size is given."""
        nuclear, cytoplasm = self.resampled(pixel_um or min(self.pixel_um))
        return false_colour(nuclear, cytoplasm, self.survey)

    def false_colour_region(self, rows: slice, columns: slice, halvings: int = 0) -> NDArray[np.uint8]:
        """That part of `false_colour()`, to within a grey level, without the cost of colouring the rest.

        Each of `halvings` halves its size, rounding up.
        """
        nuclear, cytoplasm = (channel[rows, columns] for channel in self._square)
        # Colour is not linear in the stains, so the last halving averages colours, as the eye would.
        early = max(0, halvings - 1)
        for _ in range(early):
            nuclear, cytoplasm = _halved(nuclear), _halved(cytoplasm)
        (height, width), step = self._square[0].shape, 2**early
        top, left = rows.indices(height)[0], columns.indices(width)[0]
        down, across = self._gain.shape[0] / height, self._gain.shape[1] / width
        to_cells = np.array(
            [[across * step, 0, across * (left + step / 2) - 0.5], [0, down * step, down * (top + step / 2) - 0.5]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        gain = cv2.warpAffine(self._gain, to_cells, nuclear.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
        rgb = stain(nuclear, cytoplasm, self.survey, gain)
        return _halved(rgb) if halvings else rgb

    @cached_property
    def _square(self) -> list[NDArray[Any]]:
        return self.resampled(min(self.pixel_um))

    @cached_property
    def _gain(self) -> NDArray[Any]:
        return levelling_gain(self.survey)

    @cached_property
    def _usable(self) -> NDArray[Any]:
        if self.pixels.dtype in (np.uint8, np.uint16):
            # OpenCV reads a plane of a slab in place, if each of its rows is in one piece.
            return self.pixels if self.pixels.strides[2] == self.pixels.itemsize else np.ascontiguousarray(self.pixels)
        # Fusion leaves NaN where no tile was imaged, which is padding like any other.
        return np.nan_to_num(self.pixels.astype(np.float32, order="C"), copy=False, posinf=0, neginf=0)


def _halved(image: NDArray[Any]) -> NDArray[Any]:
    odd_rows, odd_columns = (size % 2 for size in image.shape[:2])
    if odd_rows or odd_columns:
        image = cv2.copyMakeBorder(image, 0, odd_rows, 0, odd_columns, cv2.BORDER_REPLICATE)
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def _resample(image: NDArray[Any], from_um: tuple[float, float], to_um: float) -> NDArray[Any]:
    rows, columns = (max(1, round(n * um / to_um)) for n, um in zip(image.shape, from_um, strict=True))
    if (rows, columns) == image.shape:
        return image
    shrinking = rows * columns < image.size
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
