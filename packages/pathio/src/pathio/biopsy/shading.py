"""How the light sheet fades across a slice, judged by the brightest stroma in each part of it."""

import cv2
import numpy as np
from numpy.typing import NDArray

_BLOCK_CELLS = 16
_REACH_BLOCKS = 5.0
"""640 um: wider than glands, so that the tissue keeps its own contrast."""
_MOST_GAIN = 8.0
_STEADYING = 0.05
"""In square blocks. It keeps the slope finite across a sliver of tissue."""


def shading_gain(signal: NDArray[np.float32], tissue: NDArray[np.bool_]) -> NDArray[np.float32]:
    """For each cell, what evens out `signal`. An exponential fade, as of light in tissue, is undone in full."""
    rows, columns = (-(-size // _BLOCK_CELLS) for size in tissue.shape)
    padded = np.zeros((rows * _BLOCK_CELLS, columns * _BLOCK_CELLS), np.float32)
    np.multiply(signal, tissue, out=padded[: len(tissue), : tissue.shape[1]])
    blocks = np.sort(padded.reshape(rows, _BLOCK_CELLS, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1))
    counts = (blocks > 0).sum(2)
    bright = np.take_along_axis(blocks, (-1 - counts // 10)[..., np.newaxis], 2)[..., 0]
    # A block at the tissue's edge is dim with haze, and counts for little.
    weight = (counts / _BLOCK_CELLS**2) ** 2
    level = np.log(bright, where=counts > 0, out=np.zeros(bright.shape))
    level -= np.average(level, weights=weight)
    # One more block on each side carries the slope to the very edge.
    fitted = _local_planes(np.pad(level, 1), np.pad(weight, 1))
    gain = np.exp(-fitted.clip(-np.log(_MOST_GAIN), np.log(_MOST_GAIN))).astype(np.float32)
    cells = cv2.resize(gain, None, fx=_BLOCK_CELLS, fy=_BLOCK_CELLS, interpolation=cv2.INTER_LINEAR)
    return np.asarray(cells[_BLOCK_CELLS:, _BLOCK_CELLS:][: len(tissue), : tissue.shape[1]], np.float32)


def _local_planes(values: NDArray[np.float64], weight: NDArray[np.float64]) -> NDArray[np.float64]:
    """At each place, the height of the plane that fits the values around it. Unlike a blur, it keeps a slope's ends."""
    y, x = np.mgrid[: len(values), : values.shape[1]]
    terms = np.stack([np.ones_like(y), y, x, y * y, y * x, x * x, values, y * values, x * values]) * weight
    down, across = (np.exp(-0.5 * (np.subtract.outer(n, n) / _REACH_BLOCKS) ** 2) for n in (y[:, 0], x[0]))
    total, *sums = down @ terms @ across
    my, mx, yy, yx, xx, mean, yv, xv = np.divide(sums, total + 1e-6)
    yy, yx, xx = yy - my * my + _STEADYING, yx - my * mx, xx - mx * mx + _STEADYING
    yv, xv = yv - my * mean, xv - mx * mean
    rise = (xx * yv - yx * xv) * (y - my) + (yy * xv - yx * yv) * (x - mx)
    return np.asarray(mean + rise / (yy * xx - yx * yx) * total / (total + 1e-3))
