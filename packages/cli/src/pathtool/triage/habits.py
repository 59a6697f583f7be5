"""Reading options that a model remembers from training, for volumes stored in the same way."""

from collections.abc import Iterable
from typing import Self

from pathio import Biopsy, ReadOptions, Volume
from pathtool.encoding.reading import merge_reading
from pathtool.model_folder import Record


class Habits(Record):
    options: dict[str, ReadOptions]
    """By `_kind` of volume. A kind that training read in more than one way has no entry."""

    @classmethod
    def learn(cls, biopsies: Iterable[Biopsy]) -> Self:
        seen: dict[str, set[ReadOptions]] = {}
        for biopsy in biopsies:
            seen.setdefault(_kind(biopsy.volume), set()).add(biopsy.options)
        return cls(options={kind: o.pop() for kind, o in seen.items() if len(o) == 1 and o != {ReadOptions()}})

    def complete(self, volume: Volume, given: ReadOptions) -> ReadOptions:
        return merge_reading(given, self.options.get(_kind(volume), ReadOptions()))


def _kind(volume: Volume) -> str:
    """All that a file says of how it was acquired. One that differs in any of it inherits nothing."""
    longest = "zyx"[volume.shape.index(max(volume.shape))]
    return f"{volume.format}, {volume.dtype}, channels {volume.channels}, voxel {volume.voxel_um}, long in {longest}"
