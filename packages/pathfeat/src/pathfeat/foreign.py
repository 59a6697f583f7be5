"""A slide's features as CLAM, TRIDENT and STAMP write them: one HDF5 file, a row a tile."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pathfeat.errors import PathfeatError

SUFFIXES = (".h5", ".hdf5")
MAX_TILES = 1_000_000
MAX_VALUES = 500_000_000
SAME_SIZE = 0.1
"""Scanners' pixels differ this much from their nominal magnification. Tiles of 224 and 256 differ by more."""


@dataclass(frozen=True)
class FeatureKind:
    """What must agree before two files' features are comparable. One encoder gives other vectors in another tool."""

    tool: str
    encoder: str | None
    """None where the file does not say."""
    width: int
    tile_um: float
    tile_px: int | None = None
    recipe: str | None = None
    """Weights, precision and preprocessing, where the tool records them."""

    def difference(self, other: "FeatureKind") -> str | None:
        """How `other` is known to differ, in words."""
        for name, words in (
            ("tool", "made by {}, not {}"),
            ("encoder", "from the encoder {}, not {}"),
            ("width", "{} wide, not {}"),
            ("tile_px", "from tiles of {} pixels, not {}"),
            ("recipe", "made with {}, not {}"),
        ):
            theirs, ours = getattr(other, name), getattr(self, name)
            if theirs and ours and str(theirs).casefold() != str(ours).casefold():
                return words.format(theirs, ours)
        if abs(math.log(other.tile_um / self.tile_um)) > SAME_SIZE:
            return f"from tiles of {other.tile_um:.4g} um, not {self.tile_um:.4g}"
        return None


@dataclass(frozen=True, eq=False)
class FeatureFile:
    path: Path
    kind: FeatureKind
    features: NDArray[np.float32]
    """(tiles, width)."""
    corners_um: NDArray[np.float64]
    """(tiles, 2): each one's top left corner, as y, x."""
    mpp: float | None
    """Of the slide at full resolution. STAMP does not record it."""
    blurred_share: float
    """Of the tissue: what the tool says that it left out as out of focus."""


def read_feature_file(path: str | Path, mpp: float | None = None) -> FeatureFile:
    """`mpp` is the slide's own pixel size. CLAM's files need it; TRIDENT's otherwise have their nominal one."""
    path = Path(path)
    with h5py.File(path, "r") as file:
        stored, coords = file.get("features", file.get("feats")), file.get("coords")
        _check_layout(path, stored, coords)
        features, xy = stored[:].astype(np.float32, copy=False), coords[:].astype(np.float64)
        if not (np.isfinite(features).all() and np.isfinite(xy).all() and features.any(axis=1).all()):
            raise PathfeatError(
                f"{path}: has tiles whose features are not finite, or all zero. Encode the slide again."
            )
        if "feats" in file:
            kind, corners = _stamp(path, file.attrs, features.shape[1]), xy
        else:
            kind, mpp = _in_pixels(path, file, xy, mpp)
            corners = xy * mpp
        blurred_share = float(file.attrs.get("pathtool_blurred_share", 0))
    if not 4 <= kind.tile_um <= 10_000:
        raise PathfeatError(f"{path}: its tiles would be {kind.tile_um:g} um wide. Give its pixel size with `mpp`.")
    return FeatureFile(path, kind, features, corners[:, ::-1], mpp, blurred_share)


def _check_layout(path: Path, features: Any, coords: Any) -> None:
    if not (isinstance(features, h5py.Dataset) and isinstance(coords, h5py.Dataset)):
        raise PathfeatError(f"{path}: has no features with coords. Give tile features from CLAM, TRIDENT or STAMP.")
    if features.ndim != 2 or not features.size or coords.shape != (len(features), 2):
        raise PathfeatError(
            f"{path}: has features {features.shape} and coords {coords.shape}, not a row of each for one or more "
            "tiles. Encode the slide again."
        )
    if len(features) > MAX_TILES or features.size > MAX_VALUES:
        raise PathfeatError(
            f"{path}: its header gives {features.shape} features; a slide has at most {MAX_TILES:,} tiles "
            f"and {MAX_VALUES:,} values. Use larger tiles."
        )


def _stamp(path: Path, attributes: Any, width: int) -> FeatureKind:
    tile_um = attributes.get("tile_size_um", attributes.get("tile_size") if "unit" in attributes else None)
    if tile_um is None or _text(attributes, "unit") not in (None, "um"):
        raise PathfeatError(f"{path}: does not give its tiles in micrometres. Encode it again with STAMP 2.")
    tile_px = int(attributes.get("tile_size_px", 0)) or None
    return FeatureKind("STAMP", _text(attributes, "extractor"), width, float(tile_um), tile_px)


def _in_pixels(path: Path, file: Any, xy: NDArray[np.float64], mpp: float | None) -> tuple[FeatureKind, float]:
    """TRIDENT describes its tiles on `coords`. CLAM describes nothing, so a tile is as wide as the grid's step."""
    tiles, features = file["coords"].attrs, file["features"]
    described = "patch_size_level0" in tiles
    if mpp is None and tiles.get("level0_magnification", 0) > 0:
        mpp = 10 / float(tiles["level0_magnification"])
    if mpp is None:
        raise PathfeatError(f"{path}: stores no pixel size. Give its slide's with `mpp`, or in an mpp column.")
    side = float(tiles["patch_size_level0"]) if described else _grid_step(path, xy)
    recipe = _text(file.attrs, "pathtool_recipe")
    tool = "pathtool" if "pathtool_origin" in file.attrs else "TRIDENT" if described else "CLAM"
    tile_px = int(tiles.get("patch_size", 0)) or None
    return FeatureKind(tool, _text(features.attrs, "encoder"), features.shape[1], side * mpp, tile_px, recipe), mpp


def _grid_step(path: Path, xy: NDArray[np.float64]) -> float:
    """The commonest distance to the next tile in a row or column. Each piece of tissue has a grid of its own."""
    steps = []
    for along in (0, 1):
        gaps = np.diff(xy[np.lexsort((xy[:, along], xy[:, 1 - along]))], axis=0)
        steps.append(gaps[(gaps[:, 1 - along] == 0) & (gaps[:, along] > 0), along])
    values, counts = np.unique(np.concatenate(steps), return_counts=True)
    if not len(values):
        raise PathfeatError(f"{path}: has no neighbouring tiles to tell their size from. Give the slide instead.")
    return float(values[counts.argmax()])


def _text(attributes: Any, name: str) -> str | None:
    value = attributes.get(name)
    return (value.decode(errors="replace") if isinstance(value, bytes) else value and str(value)) or None
