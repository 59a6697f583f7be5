"""The one path from patches to stored features."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pathfeat.augment import augment
from pathfeat.encoder import Batches, Encoder, gather
from pathfeat.network import Network
from pathfeat.store import FeatureStore

TISSUE, MEASURES = "tissue", "measures"
_READ_AHEAD = 8
"""How many batches wait for each of the encoder's threads while more are read."""


@dataclass(frozen=True, eq=False)
class PatchGroup:
    """The patches of one slice of a volume, or of one row of a slide."""

    index: int
    cells: NDArray[np.intp]
    """Where each patch lies in the group, in rising order."""
    pixels: NDArray[np.uint8]
    tissue: NDArray[np.float32]
    """The share of each patch that is tissue."""
    measures: NDArray[np.float32] | None = None
    """Further numbers to keep for each patch."""


@dataclass(frozen=True)
class _Track:
    """One array of a store: a network's plain features, or those of its augmented variants."""

    network: Network
    variants: int = 0

    def name(self, precision: str | None = None) -> str:
        key = self.network.key_at(precision or self.network.precision)
        return key + (f".augmented-{self.variants}" if self.variants else "")

    def stored_as(self, store: FeatureStore, group: int) -> str | None:
        """Features in full precision serve for those in 16 bits."""
        others = ["fp32"] if self.network.precision in ("fp16", "bf16") else []
        return next((name for name in map(self.name, [None, *others]) if store.has(name, group)), None)

    def read(self, store: FeatureStore, group: int) -> NDArray[np.float32]:
        return store.read(self.stored_as(store, group) or self.name(), group)[1]

    def encode(self, group: PatchGroup, rows: slice) -> NDArray[np.float32]:
        if not self.variants:
            return self.network(group.pixels[rows])
        seeds = ([(group.index, cell, v) for cell in group.cells[rows]] for v in range(self.variants))
        return np.stack([self.network(augment(group.pixels[rows], seed)) for seed in seeds], axis=1)

    def gather(self, batches: Batches) -> NDArray[np.float32]:
        return gather(batches, (self.variants, *self.network.shape) if self.variants else self.network.shape)


def _tracks(encoder: Encoder, augmentations: int) -> list[_Track]:
    augmented = [_Track(net, augmentations) for net in encoder.networks if augmentations and net.spec.augmented]
    return [*map(_Track, encoder.networks), *augmented]


def missing_groups(store: FeatureStore, encoder: Encoder, groups: Iterable[int], augmentations: int = 0) -> list[int]:
    """Those of `groups` whose patches must be read."""
    tracks = _tracks(encoder, augmentations)
    return [g for g in groups if not (store.has(TISSUE, g) and all(track.stored_as(store, g) for track in tracks))]


def fill_store(
    store: FeatureStore, encoder: Encoder, groups: Iterable[PatchGroup], augmentations: int = 0
) -> Iterator[PatchGroup]:
    """Encode what the store lacks, yielding each group once it is stored. Reading overlaps encoding."""
    waiting: deque[tuple[PatchGroup, dict[_Track, Batches]]] = deque()
    ahead = _READ_AHEAD * encoder.batch * encoder.threads

    def finish() -> PatchGroup:
        group, work = waiting.popleft()
        for track, batches in work.items():
            store.write(track.name(), group.index, group.cells, track.gather(batches))
        if group.measures is not None:
            store.write(MEASURES, group.index, group.cells, group.measures)
        store.write(TISSUE, group.index, group.cells, group.tissue)
        return group

    with encoder.workers() as submit:
        for group in groups:
            tracks = [track for track in _tracks(encoder, augmentations) if not track.stored_as(store, group.index)]
            waiting.append((group, {t: submit(partial(t.encode, group), len(group.cells)) for t in tracks}))
            while sum(len(later.cells) + 1 for later, _ in list(waiting)[1:]) >= ahead:
                yield finish()
        while waiting:
            yield finish()


def read_features(store: FeatureStore, encoder: Encoder, group: int, augmentations: int = 0) -> NDArray[np.float32]:
    """(patches, 1 + augmentations, *encoder.shape), with the plain patch first.

    A network that takes no augmentation repeats its plain features in every variant.
    """
    parts = []
    for network in encoder.networks:
        part = _Track(network).read(store, group)[:, np.newaxis]
        if augmentations and network.spec.augmented:
            part = np.concatenate([part, _Track(network, augmentations).read(store, group)], axis=1)
        parts.append(np.broadcast_to(part, (len(part), 1 + augmentations, *network.shape)))
    return encoder.join(parts)


def read_tissue(store: FeatureStore, group: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The cell of each of a group's patches, and the share of it that is tissue."""
    return store.read(TISSUE, group)


def read_measures(store: FeatureStore, group: int) -> NDArray[np.float32]:
    return store.read(MEASURES, group)[1]
