"""The features of a cohort's labelled slices and their neighbours, encoded once for any number of models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mil3d import MISSING, Augmented, MILClassifier, window_indices, window_offsets
from pathfeat import Encoder
from pathio import Biopsy
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.encoding.volumes import BiopsyFeatures, encode_on_cluster
from pathtool.errors import PathtoolError
from pathtool.triage.carp3d import FeatureFiles
from pathtool.triage.labels import Cohort, Source

MEMORY_BYTES = 4 << 30
"""Features beyond this are read from disk whenever training draws them."""


@dataclass(frozen=True)
class View:
    """A part of the features: some encoders' columns, with or without their augmented variants."""

    name: str = ""
    start: int = 0
    stop: int | None = None
    augmented: bool = True


class CohortBags:
    def __init__(
        self,
        cohort: Cohort,
        models: Sequence[MILClassifier],
        recipe: Recipe,
        encoder: Encoder | None,
        compute: Compute,
    ) -> None:
        """Encode all that any of `models` needs. `encoder` is None for features made elsewhere."""
        self.cohort, self.recipe, self.encoder = cohort, recipe, encoder
        self.stacks: dict[Source, BiopsyFeatures | FeatureFiles] = {}
        for source in cohort.sources:
            if isinstance(source, Biopsy):
                assert encoder is not None
                self.stacks[source] = BiopsyFeatures(source, recipe, encoder, compute.cache)
            else:
                self.stacks[source] = source
        needed: dict[Source, set[int]] = {source: set() for source in self.stacks}
        for model in models:
            for sample, window in zip(cohort.samples, self._windows(model), strict=True):
                needed[sample.source] |= set(window) - {MISSING}
        self._encode(needed, compute)
        self._loaded: dict[tuple[Source, int], NDArray[np.float32]] = {}
        self.patches: dict[tuple[Source, int], int] = {}
        self._load(needed)

    def bags(self, model: MILClassifier, view: View | None = None) -> list[list[Any]]:
        """A bag for each sample, in `model`'s window."""
        return [
            [self._slice(sample.source, index, view or View()) for index in window]
            for sample, window in zip(self.cohort.samples, self._windows(model), strict=True)
        ]

    def views(self) -> list[View]:
        """The paper's Table 1: each encoder and all joined, plain and augmented. The fullest comes last."""
        if self.encoder is None:
            plain = [View("features made elsewhere, plain", augmented=False)] if self.variants > 1 else []
            return [*plain, View("features made elsewhere")]
        groups, start = [], 0
        for network in self.encoder.networks:
            groups.append((network.spec.name, start, start + network.width, network.spec.augmented))
            start += network.width
        if len(groups) > 1:
            groups.append((self.encoder.name, 0, start, any(group[3] for group in groups)))
        return [
            View(name + ", augmented" * augmented, first, last, augmented)
            for name, first, last, able in groups
            for augmented in ([False, True] if able and self.variants > 1 else [False])
        ]

    def _windows(self, model: MILClassifier) -> list[list[int]]:
        offsets = window_offsets(0 if model.pooling == "none" else model.neighbours, model.reach_um)
        windows = {source: window_indices(source.depths_um, offsets) for source in self.stacks}
        return [windows[sample.source][sample.index].tolist() for sample in self.cohort.samples]

    def _slice(self, source: Source, index: int, view: View) -> Any:
        if index == MISSING or not self.patches[source, index]:
            return None

        def cut(features: NDArray[np.float32] | None) -> Augmented:
            features = self.stacks[source].features(index) if features is None else features
            return Augmented(features[:, : None if view.augmented else 1, view.start : view.stop])

        return cut(self._loaded[source, index]) if (source, index) in self._loaded else partial(cut, None)

    def _encode(self, needed: dict[Source, set[int]], compute: Compute) -> None:
        stacks = [stack for stack in self.stacks.values() if isinstance(stack, BiopsyFeatures)]
        if compute.scheduler:
            encode_on_cluster({stack: sorted(needed[stack.biopsy]) for stack in stacks}, compute)
        work = [(stack, stack.missing(sorted(needed[stack.biopsy]))) for stack in stacks]
        for stack, missing in work:
            if missing:
                stack.biopsy.check_pixels()
        with compute.progress("Encoding labelled slices and their neighbours", sum(len(m) for _, m in work)) as advance:
            for stack, missing in work:
                stack.encode(missing, advance)

    def _load(self, needed: dict[Source, set[int]]) -> None:
        used, widths, self.variants = 0, {}, 1
        for source, indices in needed.items():
            for index in sorted(indices):
                features = self.stacks[source].features(index)
                self.patches[source, index], self.variants = (
                    len(features),
                    max(self.variants, features.shape[1]),
                )
                widths[features.shape[2]] = source_path(source)
                if (used := used + features.nbytes) <= MEMORY_BYTES:
                    self._loaded[source, index] = features
        if len(widths) > 1:
            sizes = " and ".join(f"{width} in {path}" for width, path in widths.items())
            raise PathtoolError(f"The features differ in width: {sizes}. Encode all with one encoder.")
        (self.width,) = widths
        for sample in self.cohort.samples:
            if not self.patches[sample.source, sample.index]:
                sample.row.complain("that slice has no tissue. Check the slice and the depth axis, or remove the row.")
        self.cohort.table.check()


def source_path(source: Source) -> Path:
    return source.volume.path if isinstance(source, Biopsy) else source.path


def encoder_for(cohort: Cohort, recipe: Recipe, compute: Compute) -> Encoder | None:
    return compute.load(recipe) if isinstance(cohort.sources[0], Biopsy) else None
