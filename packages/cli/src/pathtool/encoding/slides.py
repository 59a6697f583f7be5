"""A slide's features, encoded on demand and kept in the cache."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pathfeat import (
    Encoder,
    FeatureStore,
    PatchGroup,
    TissueSegmenter,
    fill_store,
    missing_groups,
    read_features,
    read_tissue,
)
from pathio import (
    PATCH_PX,
    PathioError,
    Slide,
    SlideTiles,
    Tiling,
    file_sha256,
    find_tissue,
    location,
    open_slide,
    slide_name,
    stamp,
)
from pathtool.batch.running import run_each
from pathtool.encoding.recipe import PREPROCESSING_VERSION, Compute, SlideRecipe, reading_threads
from pathtool.errors import PathtoolError
from pathtool.files import check_read_whole
from pathtool.progress import Progress, silent

_COARSEST = 1.25
"""How much coarser than the tiles' own a scan's pixels may be."""
_MOST_READERS = 4
"""A tile takes many short calls, so more threads than this only wait for the GIL."""


class Unusable(PathtoolError):
    """A slide that cannot be judged. `code` is the reason in one word."""

    def __init__(self, path: Path, code: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.code, self.reason = path, code, reason

    def __reduce__(self) -> tuple[object, ...]:
        return Unusable, (self.path, self.code, self.reason)


def check_resolution(slide: Slide, tiling: Tiling) -> None:
    if slide.mpp is None:
        raise Unusable(slide.path, "no_pixel_size", "no pixel size is stored in the file. Give it with --mpp.")
    if max(slide.mpp) > (coarsest := _COARSEST * tiling.tile_um / PATCH_PX):
        reason = f"the scan is too coarse: {max(slide.mpp):.3g} um a pixel, where {coarsest:.3g} or finer is needed."
        raise Unusable(slide.path, "too_coarse", f"{reason} Scan it again, or correct the size with --mpp.")


@dataclass(frozen=True, eq=False)
class EncodedSlide:
    """The tiles that hold tissue in focus."""

    tiles: SlideTiles
    positions: NDArray[np.intp]
    features: NDArray[np.float32]
    store: Path

    @property
    def blurred_share(self) -> float:
        """Of the tissue: what was left out as out of focus."""
        share = self.tiles.share
        return float(1 - share[tuple(self.positions.T)].sum() / share[tuple(self.tiles.positions.T)].sum())


class SlideEncoder:
    def __init__(self, recipe: SlideRecipe, encoder: Encoder, compute: Compute) -> None:
        self.recipe, self.encoder, self.compute = recipe, encoder, compute
        self._segmenter = TissueSegmenter.load(recipe.segmenter, encoder.device).mask if recipe.segmenter else None
        self.description = {
            "preprocessing_version": PREPROCESSING_VERSION,
            "segmenter": file_sha256(recipe.segmenter) if recipe.segmenter else None,
            **asdict(recipe.tiling),
        }

    def tiles(self, slide: Slide) -> SlideTiles:
        check_resolution(slide, self.recipe.tiling)
        tissue = find_tissue(slide, self._segmenter)
        if tissue.not_he:
            raise Unusable(slide.path, "not_he", f"the slide is not H&E: {tissue.not_he}.")
        tiles = SlideTiles(slide, tissue, self.recipe.tiling)
        if not len(tiles.positions):
            raise Unusable(slide.path, "no_tissue", "no tissue was found. Check the slide and its scan.")
        return tiles

    def encode(self, tiles: SlideTiles, progress: Progress = silent) -> EncodedSlide:
        slide, before = tiles.slide, stamp(tiles.slide.sources)
        store, rows = self._store(slide, tiles.share.shape), np.unique(tiles.positions[:, 0]).tolist()
        missing = missing_groups(store, self.encoder, rows)
        counts = np.bincount(tiles.positions[:, 0])
        with progress(f"Encoding {slide_name(slide.path)}", counts[missing].sum()) as advance:
            for group in fill_store(store, self.encoder, self._rows(tiles, missing)):
                advance(counts[group.index])
        check_read_whole(slide.path, slide.sources, before)
        positions = np.array([(row, column) for row in rows for column in read_tissue(store, row)[0]], np.intp)
        if not len(positions):
            raise Unusable(slide.path, "out_of_focus", "all the tissue is out of focus. Scan it again.")
        features = np.concatenate([read_features(store, self.encoder, row)[:, 0] for row in rows])
        return EncodedSlide(tiles, positions, features, store.path)

    def encode_on_cluster(self, slides: Mapping[Path, float | None]) -> None:
        """Fill the cache from Dask's workers, given each slide's `mpp`. A slide that is unusable stays missing."""

        def one(_: str, job: tuple[Path, float | None]) -> None:
            with suppress(Unusable, PathioError), open_slide(*job) as slide:
                self.encode(self.tiles(slide))

        jobs = {str(path): (path.absolute(), mpp) for path, mpp in slides.items()}
        run_each(jobs, one, self.compute.progress, self.compute.scheduler)

    def encode_at(self, tiles: SlideTiles, centres_um: NDArray[np.float64]) -> NDArray[np.float32]:
        """The features of tiles that lie off the grid."""
        store = self._store(tiles.slide, (len(centres_um), 1), centres_um=centres_um.tolist())
        cell, whole = np.zeros(1, np.intp), np.ones(1, np.float32)
        missing = missing_groups(store, self.encoder, range(len(centres_um)))
        groups = (PatchGroup(i, cell, tiles.read(centres_um[i])[np.newaxis], whole) for i in missing)
        for _ in fill_store(store, self.encoder, groups):
            pass
        return np.concatenate([read_features(store, self.encoder, i)[:, 0] for i in range(len(centres_um))])

    def _store(self, slide: Slide, shape: tuple[int, ...], **more: object) -> FeatureStore:
        source = {"input": location(slide.path), "fingerprint": stamp(slide.sources), "mpp": slide.mpp}
        description = self.description | source | more
        return FeatureStore.find_or_create(
            self.compute.cache, slide_name(slide.path), (shape[0], shape[1]), description
        )

    def _rows(self, tiles: SlideTiles, rows: Sequence[int]) -> Iterator[PatchGroup]:
        for row, columns, pixels in tiles.sharp_rows(rows, min(reading_threads(self.encoder), _MOST_READERS)):
            yield PatchGroup(row, columns, pixels, tiles.share[row, columns])
