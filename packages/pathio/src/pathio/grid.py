"""A grid of square patches laid over a tissue mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

PATCH_PX = 256


def tissue_share(mask: NDArray[np.bool_], grid: tuple[int, int], side: float) -> NDArray[np.float32]:
    """The share of each patch that is tissue. `side` is a patch's, in the mask's pixels."""
    total = cv2.integral(mask.astype(np.uint8))
    rows, columns = (
        np.minimum(np.round(np.arange(count + 1) * side).astype(int), cells)
        for count, cells in zip(grid, mask.shape, strict=True)
    )
    counts = np.diff(np.diff(total[np.ix_(rows, columns)], axis=0), axis=1)
    return np.asarray(counts / side**2, np.float32)
