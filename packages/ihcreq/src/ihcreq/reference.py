"""A sample of the training tiles, by which to say why others are unfamiliar."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ihcreq.ensemble import TileOutputs
from ihcreq.slides import LabelledSlide, Tiles

_SAMPLE = 2000
_SHOWN, _NEAREST = 6, 5
_APART_UM = 256.0
_USUAL = (1, 99)
"""The percentiles of the training tiles between which a figure is ordinary."""
_STRENGTH = 2.0
"""Stain that is up to this many times weaker or stronger than usual is an ordinary day's."""

Cause = Literal["sharpness", "colour", "content"]
_WORDS: dict[Cause, str] = {
    "sharpness": "Its sharpness is unlike the training slides'. Check the focus, the pixel size and the scanner.",
    "colour": "Its colour is unlike the training slides'. Check the stain and the scanner, and then the tissue type.",
    "content": "Its colour and sharpness do not explain that. Check the tissue type and the pixel size.",
}


@dataclass(frozen=True)
class UnfamiliarTile:
    index: int
    probability: float
    """What the ensemble made of it."""
    nearest: tuple[float, ...]
    """The same, out of fold, for the training tiles that are most like it, the nearest first."""


@dataclass(frozen=True)
class Unfamiliarity:
    cause: Cause
    tiles: tuple[UnfamiliarTile, ...]
    """The strangest few, from different places."""

    @property
    def advice(self) -> str:
        return _WORDS[self.cause]


@dataclass(frozen=True, eq=False)
class Reference:
    features: NDArray[np.float32]
    probability: NDArray[np.float64]
    control: NDArray[np.bool_]
    """Whether each is from a slide without a request."""
    looks: NDArray[np.float64]
    """As `_looks` gives them."""

    @classmethod
    def of(cls, slides: Sequence[LabelledSlide], outputs: Sequence[TileOutputs], seed: int) -> "Reference":
        random, share, parts = np.random.default_rng(seed), -(-_SAMPLE // len(slides)), []
        for slide, own in zip(slides, outputs, strict=True):
            rows = random.permutation(len(slide.tiles))[:share]
            # Foci are too rare to be drawn, so a requested slide gives its top tile too.
            rows = np.union1d(rows, own.probability.argmax()) if slide.requested else rows
            features, control = slide.tiles.features[rows].astype(np.float32), np.full(len(rows), not slide.requested)
            parts.append((features, own.probability[rows], control, _looks(slide.tiles)[rows]))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def explain(
        self, tiles: Tiles, outputs: TileOutputs, strangest: NDArray[np.intp], scale: NDArray[np.float32]
    ) -> Unfamiliarity:
        """`strangest` is the unfamiliar tiles, in falling order. Likeness is measured in units of `scale`."""
        shown: list[int] = []
        left = strangest
        while len(left) and len(shown) < _SHOWN:
            shown.append(int(left[0]))
            centres, left = tiles.centres_um, left[1:]
            if centres is not None:
                left = left[np.abs(centres[left] - centres[shown[-1]]).max(1) >= _APART_UM]
        nearest = cdist(tiles.features[shown] / scale, self.features / scale).argsort(1)[:, :_NEAREST]
        found = [
            UnfamiliarTile(index, float(outputs.probability[index]), tuple(self.probability[rows].tolist()))
            for index, rows in zip(shown, nearest, strict=True)
        ]
        return Unfamiliarity(self._cause(np.median(_looks(tiles)[strangest], axis=0)), tuple(found))

    def _cause(self, look: NDArray[np.float64]) -> Cause:
        """A figure that was not measured is NaN, and lies outside no range."""
        low, high = np.percentile(self.looks, _USUAL, axis=0) * [[1, 1 / _STRENGTH, 1, 1, 1], [1, _STRENGTH, 1, 1, 1]]
        sharpness, *colour = (look < low) | (look > high)
        return "sharpness" if sharpness else "colour" if any(colour) else "content"


def _looks(tiles: Tiles) -> NDArray[np.float64]:
    """(tiles, 5): sharpness, the strength of the stain, and the shares of red, green and blue in it."""
    looks = np.full((len(tiles), 5), np.nan)
    if tiles.sharpness is not None:
        looks[:, 0] = tiles.sharpness
    if tiles.colours is not None:
        looks[:, 1] = tiles.colours.sum(1).clip(1e-6)
        looks[:, 2:] = tiles.colours / looks[:, 1:2]
    return looks
