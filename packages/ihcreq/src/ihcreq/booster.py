"""Boosted trees on slide vectors."""

from dataclasses import dataclass

import lightgbm
import numpy as np
from numpy.typing import NDArray

from mil3d.calibration import Platt

Floats = NDArray[np.float64]
_TREES = 50
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 4,
    "min_data_in_leaf": 15,
    "feature_fraction": 0.3,
    "lambda_l2": 10.0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True, eq=False)
class Booster:
    """The trees correct a simple baseline. Alone, on 200 features of a few hundred slides, they do worse than it."""

    start: Platt
    trees: lightgbm.Booster

    @classmethod
    def fit(cls, vectors: Floats, baseline: Floats, requested: NDArray[np.bool_], seed: int) -> "Booster":
        """`baseline` is each slide's simple score, as log-odds."""
        start = Platt.fit(baseline, requested)
        data = lightgbm.Dataset(
            vectors, requested, init_score=start.log_odds(baseline), params={"feature_pre_filter": False}
        )
        return cls(start, lightgbm.train(_SETTINGS | {"seed": seed}, data, _TREES))

    def __call__(self, vectors: Floats, baseline: Floats) -> Floats:
        """Uncalibrated log-odds."""
        return np.asarray(self.start.log_odds(baseline) + self.trees.predict(vectors, raw_score=True, num_threads=1))
