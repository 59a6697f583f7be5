"""What every volume reader returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError, decoding

Region = tuple[slice, slice, slice]
Voxel = tuple[float, float, float]

MAX_VOXELS = 500_000_000_000
MAX_SIDE = 500_000


@dataclass(frozen=True)
class Volume:
    """A multi-channel 3D image whose pixels stay on disk until `read`. Axes are z, y, x."""

    path: Path
    format: str
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    channels: tuple[str, ...]
    voxel_um: Voxel | None
    levels: int
    chunks: tuple[int, int, int]
    """The smallest block that the format decodes."""
    sources: tuple[Path, ...]
    """The files and folders that hold the pixels and their description."""
    reader: Callable[[Sequence[int], Region], NDArray[Any]]
    close: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        if math.prod(self.shape) > MAX_VOXELS or max(self.shape) > MAX_SIDE or min(self.shape) < 1:
            raise PathioError(
                f"{self.path}: its header gives {self.shape} voxels; a volume has 1 to {MAX_SIDE:,} a side "
                f"and at most {MAX_VOXELS:,} in all. If the header is right, crop or downsample it."
            )

    def read(self, channels: Sequence[int], region: Region = (slice(None),) * 3) -> NDArray[Any]:
        """The full-resolution voxels of a region, as (channels, z, y, x)."""
        with decoding(self.path):
            return self.reader(channels, region)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def channel_names(names: Sequence[object], count: int) -> tuple[str, ...]:
    """The stored names, or each channel's index where there is none."""
    return tuple(str(names[i]) if i < len(names) and names[i] else str(i) for i in range(count))


def refuse_time_points(path: Path, count: int) -> None:
    if count > 1:
        raise PathioError(
            f"{path}: holds {count} time points. Export the one to use as a volume of its own, "
            "or, if they are really slices, save it with that axis marked as z."
        )
