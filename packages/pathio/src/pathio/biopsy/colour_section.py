"""A section that was published in H&E colours, without the fluorescence that it was made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.false_colour import EOSIN, HAEMATOXYLIN
from pathio.biopsy.section import Section

_STAINS = np.array([HAEMATOXYLIN, EOSIN])
"""The haematoxylin and eosin of Serafin et al. (2020), in which light-sheet sections are painted."""
_DENSITY = (-np.log(np.maximum(np.arange(256), 1) / 255)).astype(np.float32)
_GLASS, _COUNTS_A_DENSITY = 1000, 2000
"""Unmixed stains are put on a camera's scale, where glass is not zero: zero means padding."""


@dataclass(frozen=True, eq=False)
class ColourSection(Section):
    """`pixels` is (3, rows, columns): red, green and blue. It is shown as it is, and unmixed into two channels."""

    def resampled(self, pixel_um: float) -> list[NDArray[Any]]:
        return self._unmixed.resampled(pixel_um)

    @property
    def clipped_share(self) -> float:
        """The colours no longer say what the camera saw."""
        return 0.0

    def false_colour(self, pixel_um: float | None = None) -> NDArray[np.uint8]:
        return np.asarray(cv2.merge(self._colours.resampled(pixel_um or min(self.pixel_um))), np.uint8)

    def false_colour_region(self, rows: slice, columns: slice, halvings: int = 0) -> NDArray[np.uint8]:
        part = self._whole[rows, columns]
        size = [-(-side // 2**halvings) for side in part.shape[1::-1]]
        return np.asarray(cv2.resize(part, size, interpolation=cv2.INTER_AREA), np.uint8)

    @cached_property
    def _whole(self) -> NDArray[np.uint8]:
        return self.false_colour()

    @property
    def glass_shares(self) -> tuple[float, float]:
        """The shares of the section that are light and that are dark. Pure black may be padding, and is neither."""
        sample = self._colours.pixels[:, ::4, ::4]
        brightest = sample.max(axis=0)
        return float((sample.min(axis=0) > 100).mean()), float(((brightest < 50) & (brightest > 0)).mean())

    @cached_property
    def _colours(self) -> Section:
        pixels = self.pixels if self.pixels.dtype == np.uint8 else (self.pixels >> 8).astype(np.uint8)
        return Section(self.index, pixels, self.pixel_um)

    @cached_property
    def _unmixed(self) -> Section:
        rgb = cv2.merge(list(np.ascontiguousarray(self._colours.pixels)))
        stains = cv2.transform(cv2.LUT(rgb, _DENSITY), np.linalg.pinv(_STAINS).T * _COUNTS_A_DENSITY)
        counts = np.moveaxis(np.clip(stains + _GLASS, _GLASS, 65535).astype(np.uint16), -1, 0)
        return Section(self.index, np.where(self._colours.pixels.any(axis=0), counts, 0), self.pixel_um)
