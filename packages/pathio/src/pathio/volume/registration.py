"""Channels that are placed by affine transforms, each a 4 x 4 matrix from a voxel's z, y and x to the world."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.chunks import spans_of
from pathio.errors import PathioError
from pathio.volume.record import Region, Volume

Floats = NDArray[np.float64]
_SAME_SCALE = 0.02
"""An affine registration stretches a view by a percent or so."""
_MOST_SKEW = 0.05
"""The cosine between two axes: 3 degrees from a right angle."""
_MOST_DRIFT_VOXELS = 2


def scaled_size(stated: Floats, transform: Floats) -> Floats | None:
    """The voxel's size, in the unit of the stated one, or None if the two cannot be reconciled.

    The world has no unit. Fiji's export uses the stated one, BigStitcher uses the voxel's shortest side, and some
    writers leave the transform unscaled. So y and x must show which it is, and z may then have been corrected.
    """
    scale = np.linalg.norm(transform[:3, :3], axis=0)
    if np.allclose(scale, 1, rtol=_SAME_SCALE):
        return stated
    for unit in (1, stated.min()):
        agrees = np.isclose(scale * unit, stated, rtol=_SAME_SCALE)
        if agrees[1:].all():
            return np.where(agrees, stated, scale * unit)
    return None


def channel_shifts(path: Path, transforms: Sequence[Floats], shape: Sequence[int]) -> NDArray[np.int64]:
    """(channels, 3): how many whole voxels further on than the first channel each one lies."""
    axes = transforms[0][:3, :3] / np.linalg.norm(transforms[0][:3, :3], axis=0)
    corners = np.array(list(product(*((0, size - 1) for size in shape), (1,)))).T
    moves = np.array([np.linalg.solve(transforms[0], one @ corners) - corners for one in transforms])[:, :3]
    shifts: NDArray[np.int64] = moves.mean(axis=2).round().astype(np.int64)
    if np.abs(axes.T @ axes - np.eye(3)).max() > _MOST_SKEW:
        fault = "shears it, so it is not yet deskewed"
    elif np.abs(moves - shifts[..., None]).max() > _MOST_DRIFT_VOXELS:
        fault = "turns, mirrors or stretches one channel against another"
    elif (2 * np.abs(shifts) > shape).any():
        fault = "puts its setups side by side, like tiles"
    else:
        return shifts
    raise PathioError(f"{path}: its registration {fault}. Fuse it first, for example in BigStitcher.")


def shifted(volume: Volume, shifts: NDArray[np.int64]) -> Volume:
    """Each channel moved to its place. What that uncovers is zero, as in a fused volume."""

    def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
        spans = spans_of(region, volume.shape)
        block = np.zeros((len(channels), *map(len, spans)), volume.dtype)
        start, stop = np.array([(span.start, span.stop) for span in spans]).T
        for target, channel in zip(block, channels, strict=True):
            shift = shifts[channel]
            low, high = np.maximum(start, shift), np.minimum(stop, shift + volume.shape)
            if (high > low).all():
                z, y, x = map(slice, (low - shift).tolist(), (high - shift).tolist())
                target[*map(slice, low - start, high - start)] = volume.reader([channel], (z, y, x))[0]
        return block

    return replace(volume, reader=read) if shifts.any() else volume
