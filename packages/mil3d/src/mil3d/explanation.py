"""One bag's prediction, and what it rests on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mil3d.errors import Mil3dError

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Explanation:
    """All but `spread` are means over the members. A regressor or a survival model has no axis of classes."""

    prediction: Floats
    """(classes,): the probabilities, the number or the risk."""
    spread: Floats
    """(classes,): the standard deviation of `prediction` between members."""
    attention: list[Floats]
    """For each slice, the networks' attention on its patches, which sums to 1. Empty for a missing slice."""
    slice_weights: Floats
    """(slices,): each slice's weight in the networks' window. NaN under `rnn`."""
    evidence: Floats
    """(slices, classes): each slice's share of the logits, or of the number; they add up to it. NaN under `rnn`."""
    own_predictions: Floats
    """(slices, classes): each slice judged alone. NaN for a missing slice."""
    coordinates: list[NDArray[Any] | None]
    """For each slice, (patches, 2): the x and y that came with its patches, or None."""

    @property
    def probabilities(self) -> Floats:
        """A classifier's name for `prediction`."""
        return self.prediction

    @property
    def own_probabilities(self) -> Floats:
        """A classifier's name for `own_predictions`."""
        return self.own_predictions

    def attention_table(self, position: int | None = None) -> dict[str, NDArray[Any]]:
        """The columns `x`, `y` and `attention`, for the slice at `position` in the window or the one of interest."""
        position = len(self.attention) // 2 if position is None else position
        if (places := self.coordinates[position]) is None:
            raise Mil3dError(
                "That slice came without coordinates. Give Located(features, coordinates), or a file with `coords`."
            )
        return {"x": places[:, 0], "y": places[:, 1], "attention": self.attention[position]}
