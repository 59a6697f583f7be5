"""A slide's features: encoded from its pixels on demand, and kept in the cache."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ihcreq import Tiles
from pathfeat import (
    Encoder,
    FeatureStore,
    PatchGroup,
    TissueSegmenter,
    fill_store,
    missing_groups,
    read_features,
    read_measures,
    read_tissue,
)
from pathio import InputId, PathioError, Slide, SlideTiles, Windows, file_sha256, identify, open_slide, slide_name
from pathtool.batch.running import run_each
from pathtool.encoding.cache import check_read_whole, open_store
from pathtool.encoding.recipe import PREPROCESSING_VERSION, Compute, SlideRecipe, reading_threads
from pathtool.encoding.unseen import Account
from pathtool.encoding.usable import Unusable, nothing_to_assess, usable_tiles
from pathtool.progress import Progress, silent

_MOST_READERS = 4
"""A tile takes many short calls, so more threads than this only wait for the GIL."""


@dataclass(frozen=True, eq=False)
class EncodedSlide:
    """The squares of a slide that the model scores."""

    slide: Slide
    tiles: Tiles
    centres_um: NDArray[np.float64]
    """(squares, 2), y and x."""
    side_um: float
    step_um: float
    """Between neighbours. It is less than `side_um` if they are windows, which overlap."""
    tissue_mm2: float
    account: Account
    grid: SlideTiles | None = None
    """None, like `store`, if the features are another tool's: there are then no pixels."""
    store: Path | None = None

    @property
    def overlaps(self) -> bool:
        return self.step_um < self.side_um


class SlideSource(ABC):
    """Where slides' features come from: their pixels, or another tool's files."""

    precision: str
    description: Mapping[str, object]
    """All that decides the features."""

    @abstractmethod
    def open(self, path: Path, mpp: float | None) -> Slide: ...

    @abstractmethod
    def encode(self, slide: Slide, progress: Progress = silent) -> EncodedSlide:
        """Of a slide from `open`. Raises `Unusable`."""

    def centred_on(self, encoded: EncodedSlide, centres_um: NDArray[np.float64]) -> NDArray[np.float32] | None:
        """The features of tiles about these points, if any can be cut."""
        return None

    def prepare(self, slides: Mapping[Path, float | None]) -> None:  # noqa: B027
        """Do ahead what can be done for many slides at once, given each one's `mpp`."""


class SlideEncoder(SlideSource):
    def __init__(self, recipe: SlideRecipe, encoder: Encoder, compute: Compute) -> None:
        self.recipe, self.encoder, self.compute, self.precision = recipe, encoder, compute, encoder.precision
        weights = Path(recipe.segmenter) if recipe.segmenter else None
        self._segmenter = TissueSegmenter.load(weights, encoder.device).mask if weights else None
        # An encoder without a feature map has no cells to pool windows from.
        self._tiling = (
            recipe.tiling if (encoder.cells or 1) > 1 else replace(recipe.tiling, window_um=None, stride_um=None)
        )
        self._how = {"segmenter": weights and file_sha256(weights), **asdict(self._tiling)}
        self.description = self._how | {"preprocessing_version": PREPROCESSING_VERSION, "networks": encoder.keys}

    def open(self, path: Path, mpp: float | None) -> Slide:
        return open_slide(path, mpp)

    def encode(self, slide: Slide, progress: Progress = silent) -> EncodedSlide:
        tiles, identity = usable_tiles(slide, self._tiling, self._segmenter), identify(slide.sources)
        store, rows = self._store(slide, identity, tiles.share.shape), np.unique(tiles.positions[:, 0]).tolist()
        missing = missing_groups(store, self.encoder, rows)
        counts = np.bincount(tiles.positions[:, 0])
        with progress(f"Encoding {slide_name(slide.path)}", counts[missing].sum()) as advance:
            for group in fill_store(store, self.encoder, self._rows(tiles, missing)):
                advance(counts[group.index])
        check_read_whole(identity, store)
        positions = np.array([(row, column) for row in rows for column in read_tissue(store, row)[0]], np.intp)
        measures = np.concatenate([read_measures(store, row) for row in rows])
        windows = Windows(tiles, positions.reshape(-1, 2), measures)
        coverage = tiles.tissue.coverage({"blur": windows.blurred})
        if not len(windows):
            raise nothing_to_assess(slide.path, coverage)
        features = windows.pool(lambda row: read_features(store, self.encoder, row)[:, 0])
        centres, side, step = windows.centres_um, self._tiling.side_um, self._tiling.step_um
        scored = Tiles(features, centres, tiles.read, windows.pieces, *windows.looks())
        account = Account.of(coverage, tiles.tissue.veil.mask, centres, step)
        return EncodedSlide(slide, scored, centres, side, step, tiles.tissue.area_mm2, account, tiles, store.path)

    def centred_on(self, encoded: EncodedSlide, centres_um: NDArray[np.float64]) -> NDArray[np.float32]:
        tiles = encoded.grid
        assert tiles is not None
        identity = identify(encoded.slide.sources)
        store = self._store(encoded.slide, identity, (len(centres_um), 1), centres_um=centres_um.tolist())
        cell, whole = np.zeros(1, np.intp), np.ones(1, np.float32)
        missing = missing_groups(store, self.encoder, range(len(centres_um)))
        groups = (PatchGroup(i, cell, tiles.for_encoder(centres_um[i])[0][np.newaxis], whole) for i in missing)
        for _ in fill_store(store, self.encoder, groups):
            pass
        return np.stack([read_features(store, self.encoder, i).ravel() for i in range(len(centres_um))])

    def prepare(self, slides: Mapping[Path, float | None]) -> None:
        """Fill the cache from Dask's workers, if there are any. A slide that is unusable stays missing."""

        def one(_: str, job: tuple[Path, float | None]) -> None:
            with suppress(Unusable, PathioError), open_slide(*job) as slide:
                self.encode(slide)

        if self.compute.scheduler:
            jobs = {str(path): (path.absolute(), mpp) for path, mpp in slides.items()}
            run_each(jobs, one, self.compute.progress, self.compute.scheduler)

    def _store(self, slide: Slide, identity: InputId, shape: tuple[int, ...], **more: object) -> FeatureStore:
        how = self._how | {"mpp": slide.mpp} | more
        return open_store(self.compute.cache, slide_name(slide.path), identity, (shape[0], shape[1]), how)

    def _rows(self, tiles: SlideTiles, rows: Sequence[int]) -> Iterator[PatchGroup]:
        for found in tiles.read_rows(rows, min(reading_threads(self.encoder), _MOST_READERS)):
            yield PatchGroup(
                found.row, found.columns, found.pixels, tiles.share[found.row, found.columns], found.measures
            )
