"""Boosted trees on the slide vector, by which a model of format 1 scores a slide."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from ihcreq.ensemble import TileOutputs
from ihcreq.errors import IhcreqError
from ihcreq.slide_vector import baselines
from mil3d.calibration import Platt

if TYPE_CHECKING:
    import lightgbm


@dataclass(frozen=True, eq=False)
class Booster:
    """The trees correct the score of the top tiles."""

    start: Platt
    trees: "lightgbm.Booster"

    @classmethod
    def from_text(cls, start: Platt, text: str) -> "Booster":
        try:
            import lightgbm  # Slow to import, and no other model needs it.
        except OSError as error:
            raise IhcreqError(
                f"This model needs LightGBM, which cannot start ({error}). On macOS, run: brew install libomp"
            ) from error
        try:
            return cls(start, lightgbm.Booster(model_str=text))
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(error) from error

    def __call__(self, vector: NDArray[np.float64], outputs: TileOutputs) -> float:
        """Uncalibrated log-odds."""
        simple = baselines(outputs)
        top = logit(np.clip([simple["top_tile"], simple["top_k_mean"]], 1e-9, 1 - 1e-9)).mean()
        correction = np.asarray(self.trees.predict(vector[np.newaxis], raw_score=True, num_threads=1))
        return float(self.start.log_odds(top) + correction[0])
