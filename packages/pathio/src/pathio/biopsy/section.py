"""One two-channel slice of a biopsy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.false_colour import false_colour
from pathio.biopsy.survey import Survey, survey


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

    def false_colour(self, pixel_um: float | None = None) -> NDArray[np.uint8]:
        """The section in H&E colours (RGB), at full resolution unless a pixel size is given."""
        nuclear, cytoplasm = self.resampled(pixel_um or min(self.pixel_um))
        return false_colour(nuclear, cytoplasm, self.survey)

    @cached_property
    def _usable(self) -> NDArray[Any]:
        if self.pixels.dtype in (np.uint8, np.uint16):
            return np.ascontiguousarray(self.pixels)
        # Fusion leaves NaN where no tile was imaged, which is padding like any other.
        return np.nan_to_num(self.pixels.astype(np.float32, order="C"), copy=False, posinf=0, neginf=0)


def _resample(image: NDArray[Any], from_um: tuple[float, float], to_um: float) -> NDArray[Any]:
    rows, columns = (max(1, round(n * um / to_um)) for n, um in zip(image.shape, from_um, strict=True))
    if (rows, columns) == image.shape:
        return image
    shrinking = rows * columns < image.size
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
