"""Reading options that a model remembers from training, for volumes stored in the same way."""

from collections.abc import Iterable
from typing import Self

from pathio import Biopsy, ReadOptions, Volume
from pathtool.encoding.reading import merge_reading
from pathtool.model_folder import Record


class Habits(Record):
    options: dict[str, ReadOptions]
    """By `_kind` of volume. A kind that training read in more than one way has no entry."""
    pixels: tuple[str, ...] = ("fluorescence",)
    """What training's volumes held."""

    @classmethod
    def learn(cls, biopsies: Iterable[Biopsy]) -> Self:
        seen: dict[str, set[ReadOptions]] = {}
        pixels = set()
        for biopsy in biopsies:
            pixels.add(pixels_of(biopsy))
            seen.setdefault(_kind(biopsy.volume), set()).add(biopsy.options)
        options = {kind: o.pop() for kind, o in seen.items() if len(o) == 1 and o != {ReadOptions()}}
        return cls(options=options, pixels=tuple(sorted(pixels)))

    def complete(self, volume: Volume, given: ReadOptions) -> ReadOptions:
        return merge_reading(given, self.options.get(_kind(volume), ReadOptions()))

    def cautions(self, biopsy: Biopsy) -> list[str]:
        """What a result must say at its top of how this volume differs from training's."""
        if not self.pixels or pixels_of(biopsy) in self.pixels:
            return []
        return [f"This volume is {pixels_of(biopsy)}, but the model was trained on {self.pixels[0]} alone."]


def pixels_of(biopsy: Biopsy) -> str:
    return "false-coloured RGB" if biopsy.in_colour else "fluorescence"


def _kind(volume: Volume) -> str:
    """All that a file says of how it was acquired. One that differs in any of it inherits nothing."""
    longest = "zyx"[volume.shape.index(max(volume.shape))]
    return f"{volume.format}, {volume.dtype}, channels {volume.channels}, voxel {volume.voxel_um}, long in {longest}"
