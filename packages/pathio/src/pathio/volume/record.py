"""What every volume reader returns."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathio.errors import PathioError, decoding
from pathio.volume.stains import colour_order

Region = tuple[slice, slice, slice]
Voxel = tuple[float, float, float]

MAX_VOXELS = 500_000_000_000
MAX_SIDE = 500_000
MAX_CHANNELS = 256
MAX_PLANE_PIXELS = 500_000_000
MAX_CHUNK_VOXELS = 1_000_000_000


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
    numbered_every: float = 1
    """How far apart the numbers in its slices' file names are."""
    find_hole: Callable[[Sequence[int]], str | None] = lambda channels: None
    """Where these channels lack voxels, in words, in a format that reads a missing chunk as blank."""
    why_no_voxel: str = "stores no voxel size"
    time_points: int = 1
    time: int | None = None
    """Which of several time points this is. Until one is chosen with `at`, nothing can be read."""
    at_time: "Callable[[int], Volume] | None" = None

    def __post_init__(self) -> None:
        check_shape(self.path, self.shape)
        if math.prod(self.chunks) > MAX_CHUNK_VOXELS:
            raise PathioError(
                f"{self.path}: is stored in pieces of {self.chunks} voxels; at most {MAX_CHUNK_VOXELS:,} are "
                "decoded at once. Save it in smaller chunks."
            )
        if self.dtype.kind not in "uif":
            raise PathioError(f"{self.path}: holds {self.dtype} values. Save it as integers or floats.")

    @property
    def rgb(self) -> bool:
        """Whether its first three channels are the colours of a picture, in any order."""
        return colour_order(self.channels) is not None and self.dtype.str[1:] in ("u1", "u2")

    def at(self, time: int | None) -> "Volume":
        """One time point, counted from 0. None will do if there is only one, or one has been chosen."""
        last = self.time_points - 1
        if time is not None and not 0 <= time <= last:
            held = f"time points 0 to {last}" if last else "only one time point"
            raise PathioError(f"{self.path}: has {held}, so it has none numbered {time}. Correct `time`.")
        if self.at_time is None or (self.time is not None and time in (None, self.time)):
            return self
        if time is None:
            raise PathioError(
                f"{self.path}: holds {self.time_points} time points. Choose one of 0 to {last} with `time`, "
                "or, if they are really slices, save it with that axis marked as z."
            )
        with decoding(self.path):
            one = self.at_time(time)
        return replace(
            one, time=time, time_points=self.time_points, at_time=self.at_time, sources=self.sources, close=self.close
        )

    def read(self, channels: Sequence[int], region: Region = (slice(None),) * 3) -> NDArray[Any]:
        """The full-resolution voxels of a region, as (channels, z, y, x)."""
        with decoding(self.path):
            return self.at(None).reader(channels, region)

    def check_whole(self, channels: Iterable[int]) -> None:
        """Refuse a volume that was only partly copied or written."""
        with decoding(self.path):
            hole = self.at(None).find_hole(list(channels))
        if hole:
            raise PathioError(
                f"{self.path}: looks only partly copied: {hole}. Copy or export it again. "
                "If that part really is empty, use a copy converted with `missing_is_empty`."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def time_series(at: Callable[[int], Volume], count: int) -> Volume:
    """A file's volume, from a way to open each of its time points. The first describes them all."""
    return replace(at(0), time_points=count, time=None, at_time=at if count > 1 else None)


def check_shape(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE or min(shape) < 1:
        raise PathioError(
            f"{path}: its header gives {shape} voxels; a volume has 1 to {MAX_SIDE:,} a side "
            f"and at most {MAX_VOXELS:,} in all. If the header is right, crop or downsample it."
        )


def check_channels(path: Path, count: int) -> None:
    if not 1 <= count <= MAX_CHANNELS:
        raise PathioError(
            f"{path}: its header gives {count:,} channels; a volume has at least 1 and at most {MAX_CHANNELS}. "
            "If they are really slices, save it with that axis marked as z."
        )


def channel_names(path: Path, names: Sequence[object], count: int) -> tuple[str, ...]:
    """The stored names, or each channel's index where there is none."""
    check_channels(path, count)
    return tuple(str(names[i]) if i < len(names) and names[i] else str(i) for i in range(count))
