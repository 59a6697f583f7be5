"""The features of a cohort's labelled slices and their neighbours, encoded once for any number of models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mil3d import MISSING, Augmented, MILClassifier, window_indices, window_offsets
from pathtool.encoding.recipe import Compute
from pathtool.encoding.volumes import Stack, encode_all
from pathtool.errors import PathtoolError
from pathtool.triage.labels import Cohort

Slice = Augmented | Callable[[], Augmented] | None
Bag = list[Slice]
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
    def __init__(self, cohort: Cohort, models: Sequence[MILClassifier], compute: Compute) -> None:
        """Encode all that any of `models` needs."""
        self.cohort, self.encoder = cohort, cohort.encoder
        needed: dict[Stack, set[int]] = {source: set() for source in cohort.sources}
        for model in models:
            for sample, window in zip(cohort.samples, self._windows(model), strict=True):
                needed[sample.source] |= set(window) - {MISSING}
        encode_all(
            {s: sorted(indices) for s, indices in needed.items()},
            compute,
            "Encoding labelled slices and their neighbours",
        )
        self._loaded: dict[tuple[Stack, int], NDArray[np.float32]] = {}
        self.patches: dict[tuple[Stack, int], int] = {}
        self._load(needed)

    def bags(self, model: MILClassifier, view: View | None = None) -> list[Bag]:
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
        windows = {source: window_indices(source.depths_um, offsets) for source in self.cohort.sources}
        return [windows[sample.source][sample.index].tolist() for sample in self.cohort.samples]

    def _slice(self, source: Stack, index: int, view: View) -> Slice:
        if index == MISSING or not self.patches[source, index]:
            return None

        def cut(features: NDArray[np.float32] | None) -> Augmented:
            features = source.features(index) if features is None else features
            return Augmented(features[:, : None if view.augmented else 1, view.start : view.stop])

        return cut(self._loaded[source, index]) if (source, index) in self._loaded else partial(cut, None)

    def _load(self, needed: dict[Stack, set[int]]) -> None:
        used, widths, self.variants = 0, {}, 1
        for source, indices in needed.items():
            for index in sorted(indices):
                features = source.features(index)
                self.patches[source, index], self.variants = (
                    len(features),
                    max(self.variants, features.shape[1]),
                )
                widths[features.shape[2]] = source.path
                if (used := used + features.nbytes) <= MEMORY_BYTES:
                    self._loaded[source, index] = features
        if len(widths) > 1:
            sizes = " and ".join(f"{width} in {path}" for width, path in widths.items())
            raise PathtoolError(f"The features differ in width: {sizes}. Encode all with one encoder.")
        for sample in self.cohort.samples:
            if not self.patches[sample.source, sample.index]:
                sample.row.complain("that slice has no tissue. Check the slice and the depth axis, or remove the row.")
        self.cohort.table.check()
