"""A biopsy's features slice by slice: encoded from its pixels and cached, or read from another tool's files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pathfeat import Encoder, FeatureStore, PatchGroup, fill_store, missing_groups, read_features, read_tissue
from pathfeat.carp3d import SliceFiles
from pathio import Biopsy, InputId, ReadOptions, cut_biopsy, identify, location, open_volume, volume_name
from pathtool.batch.running import run_each
from pathtool.encoding.cache import check_read_whole, open_store
from pathtool.encoding.recipe import Compute, Recipe, reading_threads
from pathtool.progress import Advance, Progress
from pathtool.results import Settings

VERSION_1_PATCHING = {"even_light": False, "upright": False}
"""What version 1 did, where `Patching` now has a choice."""


class Stack(ABC):
    path: Path
    sources: tuple[Path, ...]
    slices: Sequence[int]
    """The slice number at each index."""
    depths_um: NDArray[np.float64]
    settings: Settings
    """How it is read."""

    @cached_property
    def identity(self) -> InputId:
        return identify(self.sources)

    @abstractmethod
    def features(self, index: int) -> NDArray[np.float32]:
        """(patches, variants, width), of a slice that is not missing."""

    def missing(self, indices: Iterable[int]) -> list[int]:
        return []

    def encode(self, indices: Sequence[int], advance: Advance) -> None:  # noqa: B027
        """Encode these slices, which should be missing ones."""

    def encode_missing(self, indices: Iterable[int], progress: Progress) -> None:
        missing = self.missing(indices)
        with progress(f"Encoding {volume_name(self.path)}", len(missing)) as advance:
            self.encode(missing, advance)


class FileStack(Stack):
    def __init__(self, files: SliceFiles) -> None:
        self._files, self.path, self.slices, self.depths_um = files, files.path, files.slices, files.depths_um
        self.sources = tuple(files.files[number] for number in files.slices)
        self.settings = Settings(step_um=files.step_um)

    def features(self, index: int) -> NDArray[np.float32]:
        return self._files.features(index)


class VolumeEncoder:
    def __init__(self, recipe: Recipe, compute: Compute, load: Callable[[], Encoder] | None = None) -> None:
        self.recipe, self.compute, self._load = recipe, compute, load

    @cached_property
    def encoder(self) -> Encoder:
        """Loaded at first use, so that a table's problems are told without waiting for it."""
        return self._load() if self._load else self.compute.load(self.recipe)


class PixelStack(Stack):
    def __init__(self, biopsy: Biopsy, source: VolumeEncoder) -> None:
        self.biopsy, self.source, self.patching = biopsy, source, source.recipe.patching
        self.path, self.sources = biopsy.volume.path, biopsy.volume.sources
        self.slices, self.depths_um = range(biopsy.n_slices), biopsy.depths_um
        self.settings, self.grid = Settings(**biopsy.settings()), self.patching.grid(biopsy.size_um)
        self._checked = False

    @cached_property
    def store(self) -> FeatureStore:
        how = {"grid": list(self.grid), **self.biopsy.settings(), **asdict(self.patching)}
        shape = (len(self.slices), self.grid[0] * self.grid[1])
        self.biopsy.volume.check_whole(self.biopsy.channels)
        # Version 1 overlaid BigDataViewer's channels without their shifts.
        is_as_then = "BigDataViewer" not in self.biopsy.volume.format and VERSION_1_PATCHING.items() <= how.items()
        then = {name: value for name, value in how.items() if name not in VERSION_1_PATCHING}
        formerly = then | {"input": location(self.path)} if is_as_then else None
        return open_store(self.source.compute.cache, volume_name(self.path), self.identity, shape, how, formerly)

    def missing(self, indices: Iterable[int]) -> list[int]:
        """If there are any, the pixels are checked first."""
        found = missing_groups(self.store, self.source.encoder, indices, self.source.recipe.augmentations)
        if found and not self._checked:
            self.biopsy.check_pixels()
            self._checked = True
        return found

    def encode(self, indices: Sequence[int], advance: Advance) -> None:
        if indices:
            groups = self._groups(indices)
            for _ in fill_store(self.store, self.source.encoder, groups, self.source.recipe.augmentations):
                advance(1)
            check_read_whole(self.identity, self.store)

    def features(self, index: int) -> NDArray[np.float32]:
        return read_features(self.store, self.source.encoder, index, self.source.recipe.augmentations)

    def layout(self, index: int) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Each patch's top left corner as y, x um, and its tissue in square millimetres."""
        (cells, share), side = read_tissue(self.store, index), self.patching.patch_um
        return np.column_stack(np.divmod(cells, self.grid[1])) * float(side), share * (side / 1000) ** 2

    def exposure_warning(self) -> str | None:
        """From a few slices, so that it is told even when all the features are in the cache."""
        sections = self.biopsy.sections(len(self.slices) * quarter // 4 for quarter in (1, 2, 3))
        return next(filter(None, (section.exposure_warning for section in sections)), None)

    def _groups(self, indices: Sequence[int]) -> Iterator[PatchGroup]:
        for index, patches in cut_biopsy(self.biopsy, indices, self.patching, reading_threads(self.source.encoder)):
            cells = patches.positions[:, 0] * self.grid[1] + patches.positions[:, 1]
            yield PatchGroup(index, cells, patches.pixels, patches.tissue)


def encode_all(wanted: Mapping[Stack, Sequence[int]], compute: Compute, description: str) -> None:
    """These slices of many stacks, all checked before any is encoded. They share one `VolumeEncoder`."""
    work = {stack: missing for stack, indices in wanted.items() if (missing := stack.missing(indices))}
    if compute.scheduler and (stacks := [stack for stack in work if isinstance(stack, PixelStack)]):
        jobs = {str(stack.path): (stack.path.absolute(), stack.biopsy.options, work[stack]) for stack in stacks}
        run_each(jobs, partial(_encode, stacks[0].source), compute.progress, compute.scheduler)
        work = {stack: stack.missing(indices) for stack, indices in work.items()}  # What failed there is tried here.
    with compute.progress(description, sum(map(len, work.values()))) as advance:
        for stack, missing in work.items():
            stack.encode(missing, advance)


def _encode(source: VolumeEncoder, _: str, job: tuple[Path, ReadOptions, list[int]]) -> None:
    path, reading, indices = job
    with open_volume(path) as volume:
        PixelStack(Biopsy(volume, reading), source).encode_missing(indices, source.compute.progress)
