"""What every engine offers."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Engine(Protocol):
    batch: int
    """The patches to give to one call."""
    threads: int
    """How many calls at once keep the hardware busy."""

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(N, H, W, 3) to their features, for any N above 0."""
