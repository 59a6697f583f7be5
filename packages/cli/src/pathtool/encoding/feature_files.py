"""Feature files in place of slides: finding them, reading them, and keeping kinds of them apart."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ihcreq import Tiles
from pathfeat import PathfeatError
from pathfeat.foreign import SUFFIXES, FeatureFile, FeatureKind, read_feature_file
from pathio import MAX_SIDE_PX, PathioError, Slide, decoding, visible
from pathtool.encoding.slides import EncodedSlide, SlideSource
from pathtool.encoding.unseen import Account
from pathtool.errors import PathtoolError
from pathtool.progress import Progress, silent
from pathtool.tables.row import Row

_UNRELATED = 0.15
"""Slides' mean features correlate far more than this within one encoder, and not at all between two."""
_FEWEST_FEATURES = 64


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_feature_files(path: Path) -> list[Path]:
    """Those in a folder and its subfolders, or the path itself if it is a file or holds none."""

    def search(folder: Path) -> Iterator[Path]:
        for child in visible(folder):
            if child.is_dir():
                yield from search(child)
            elif is_feature_file(child) and not child.stem.endswith("_patches"):  # TRIDENT's coordinates alone.
                yield child

    return (list(search(path)) if path.is_dir() else []) or [path]


@dataclass(frozen=True, kw_only=True)
class FeatureSlide(Slide):
    """A slide without pixels, large enough for its file's tiles, on which outlines can be placed."""

    file: FeatureFile


def open_features(path: Path, mpp: float | None) -> FeatureSlide:
    with decoding(path):
        try:
            file = read_feature_file(path, mpp)
        except PathfeatError as error:
            raise PathioError(str(error)) from error
    extent_px = (file.corners_um.max(axis=0) + file.kind.tile_um) / (file.mpp or 1.0)
    height, width = np.ceil(extent_px).clip(1, MAX_SIDE_PX).astype(int).tolist()
    return FeatureSlide(
        path=path,
        format=file.kind.tool,
        shape=(height, width),
        mpp=(file.mpp, file.mpp) if file.mpp else None,
        downsamples=(1.0,),
        sources=(path,),
        reader=lambda level, corner, size: np.full((*size, 3), 255, np.uint8),
        file=file,
    )


class FeatureFiles(SlideSource):
    precision = "stored"

    def __init__(self, kind: FeatureKind) -> None:
        self.kind, self.description = kind, asdict(kind)

    def open(self, path: Path, mpp: float | None) -> Slide:
        return open_features(path, mpp)

    def encode(self, slide: Slide, progress: Progress = silent) -> EncodedSlide:
        assert isinstance(slide, FeatureSlide)
        file, side = slide.file, slide.file.kind.tile_um
        if difference := self.kind.difference(file.kind):
            raise PathtoolError(f"{slide.path}: {unlike_training(difference)}")
        area_mm2 = len(file.features) * (side / 1000) ** 2
        centres = file.corners_um + side / 2
        account = Account(file.blurred_share, centres, side)
        return EncodedSlide(slide, Tiles(file.features, centres), centres, side, side, area_mm2, account)


def unlike_training(difference: str) -> str:
    return f"its features are {difference} as in training. Encode it as training's slides were."


@dataclass(frozen=True, eq=False)
class Signature:
    """What is kept of a file while a table is checked."""

    kind: FeatureKind
    pattern: NDArray[np.float32] | None
    """Its mean feature vector, as a direction. None if that cannot be told from noise."""

    @classmethod
    def of(cls, file: FeatureFile, row: Row) -> "Signature":
        declared, stored = row.text("encoder"), file.kind.encoder
        if declared and stored and declared.casefold() != stored.casefold():
            row.complain(f"its encoder is {stored} by the file, not {declared}.")
        mean, (count, width) = file.features.mean(axis=0), file.features.shape
        clear = width >= _FEWEST_FEATURES and count > 1 and mean.var() > 4 * file.features.var(axis=0).mean() / count
        pattern = (mean - mean.mean()) / (mean.std() * width**0.5) if clear else None
        return cls(replace(file.kind, encoder=stored or declared or None), pattern)


def check_one_kind(signatures: Mapping[Row, Signature | None]) -> None:
    """None stands for a slide. Complains of each row that is unlike an earlier one."""
    if not signatures:
        return
    first = next(iter(signatures))
    files = {row: found for row, found in signatures.items() if found}
    named = next((row for row, found in files.items() if found.kind.encoder), None)
    patterns = {row: found.pattern for row, found in files.items() if found.pattern is not None}
    typical = next(iter(patterns), None)
    for row in signatures:
        if (row in files) != (first in files):
            row.complain(f"mixes slides and feature files with row {first.number}. Give one or the other.")
        elif row in files:
            kind, other = files[row].kind, named or first
            if difference := files[other].kind.difference(kind):
                row.complain(f"its features are {difference} as in row {other.number}. Encode every slide alike.")
            elif named and not kind.encoder:
                row.complain(f"does not name its encoder, as row {named.number} does. Name it in an encoder column.")
            elif not named and typical and row in patterns and patterns[row] @ patterns[typical] < _UNRELATED:
                row.complain(
                    f"its features look like another encoder's than those of row {typical.number}. "
                    "Encode every slide alike; if you did, name the encoder in an encoder column."
                )
