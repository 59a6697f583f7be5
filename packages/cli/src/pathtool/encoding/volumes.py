"""A biopsy's features, encoded on demand and kept in the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pathfeat import Encoder, FeatureStore, PatchGroup, fill_store, missing_groups, read_features, read_tissue
from pathio import Biopsy, ReadOptions, cut_biopsy, location, open_volume, stamp, volume_name
from pathtool.batch.running import run_each
from pathtool.encoding.recipe import PREPROCESSING_VERSION, Compute, Recipe, reading_threads
from pathtool.files import check_read_whole
from pathtool.progress import Advance, Progress


class BiopsyFeatures:
    def __init__(self, biopsy: Biopsy, recipe: Recipe, encoder: Encoder, cache: Path) -> None:
        self.biopsy, self.recipe, self.encoder = biopsy, recipe, encoder
        self._checked = False
        self.fingerprint = stamp(biopsy.volume.sources)
        self.grid = recipe.patching.grid(biopsy.size_um)
        description = {
            "input": location(biopsy.volume.path),
            "fingerprint": self.fingerprint,
            "preprocessing_version": PREPROCESSING_VERSION,
            "grid": list(self.grid),
            **biopsy.settings(),
            **asdict(recipe.patching),
        }
        shape = (biopsy.n_slices, self.grid[0] * self.grid[1])
        self.store = FeatureStore.find_or_create(cache, volume_name(biopsy.volume.path), shape, description)

    def missing(self, indices: Iterable[int]) -> list[int]:
        return missing_groups(self.store, self.encoder, indices, self.recipe.augmentations)

    def encode(self, indices: Sequence[int], advance: Advance) -> None:
        """Encode these slices, which should be missing ones."""
        if not indices:
            return
        for _ in fill_store(self.store, self.encoder, self._groups(indices), self.recipe.augmentations):
            advance(1)
        check_read_whole(self.biopsy.volume.path, self.biopsy.volume.sources, self.fingerprint)

    def encode_all(self, compute: Compute) -> None:
        self.encode_missing(range(self.biopsy.n_slices), compute.progress)

    def encode_missing(self, indices: Iterable[int], progress: Progress) -> None:
        missing = self.missing(indices)
        if missing and not self._checked:
            self.biopsy.check_pixels()
            self._checked = True
        with progress(f"Encoding {volume_name(self.biopsy.volume.path)}", len(missing)) as advance:
            self.encode(missing, advance)

    def features(self, index: int) -> NDArray[np.float32]:
        """(patches, variants, width)."""
        return read_features(self.store, self.encoder, index, self.recipe.augmentations)

    def layout(self, index: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Each patch's row and column in the grid, and its tissue in square millimetres."""
        cells, share = read_tissue(self.store, index)
        return np.column_stack(np.divmod(cells, self.grid[1])), share * (self.recipe.patching.patch_um / 1000) ** 2

    def _groups(self, indices: Sequence[int]) -> Iterator[PatchGroup]:
        for index, patches in cut_biopsy(self.biopsy, indices, self.recipe.patching, reading_threads(self.encoder)):
            cells = patches.positions[:, 0] * self.grid[1] + patches.positions[:, 1]
            yield PatchGroup(index, cells, patches.pixels, patches.tissue)


def encode_on_cluster(wanted: Mapping[BiopsyFeatures, Sequence[int]], compute: Compute) -> None:
    """Fill the cache from Dask's workers. The stacks share a recipe and an encoder. What fails stays missing."""
    jobs = {
        str(stack.biopsy.volume.path): (stack.biopsy.volume.path.absolute(), stack.biopsy.options, missing)
        for stack, indices in wanted.items()
        if (missing := stack.missing(indices))
    }
    if jobs:
        first = next(iter(wanted))
        run_each(jobs, partial(_encode, first.recipe, first.encoder, compute), compute.progress, compute.scheduler)


def _encode(
    recipe: Recipe, encoder: Encoder, compute: Compute, _: str, job: tuple[Path, ReadOptions, list[int]]
) -> None:
    path, reading, indices = job
    with open_volume(path) as volume:
        BiopsyFeatures(Biopsy(volume, reading), recipe, encoder, compute.cache).encode_missing(
            indices, compute.progress
        )
