"""The reading options that training needed. They say what to ask of a like volume, and are never guessed for it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from pathio import Biopsy, ReadOptions, Volume
from pathtool.encoding.reading import merge_reading, needed_options, reading_cells
from pathtool.errors import PathtoolError
from pathtool.records import Record


class TrainingOptions(Record):
    options: dict[str, ReadOptions]
    """By `_kind` of volume."""
    pixels: tuple[str, ...] = ("fluorescence",)
    """What training's volumes held."""

    @classmethod
    def of(cls, biopsies: Iterable[Biopsy]) -> Self:
        needed = [(biopsy, needed_options(biopsy)) for biopsy in biopsies]
        options = {_kind(biopsy.volume): found for biopsy, found in needed if found != ReadOptions()}
        return cls(options=options, pixels=tuple(sorted({pixels_of(biopsy) for biopsy, _ in needed})))

    def complete(self, volume: Volume, given: ReadOptions) -> ReadOptions:
        """Where training had to correct files like this one, stop unless the user does."""
        trained = replace(self.options.get(_kind(volume), ReadOptions()), time=None)
        unsaid = reading_cells(merge_reading(given, trained)).items() - reading_cells(given).items()
        if unsaid:
            options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in sorted(unsaid))
            raise PathtoolError(
                f"{volume.path}: training read volumes like it with {options}, which this file cannot confirm. "
                "Give that, or what is true of this one, as options or in a table's columns."
            )
        return given

    def cautions(self, biopsy: Biopsy) -> list[str]:
        """What a result must say at its top of how this volume differs from training's."""
        if not self.pixels or pixels_of(biopsy) in self.pixels:
            return []
        return [f"This volume is {pixels_of(biopsy)}, but the model was trained on {self.pixels[0]} alone."]


def pixels_of(biopsy: Biopsy) -> str:
    return "false-coloured RGB" if biopsy.in_colour else "fluorescence"


def _kind(volume: Volume) -> str:
    """All that a file says of how it was acquired."""
    longest = "zyx"[volume.shape.index(max(volume.shape))]
    return f"{volume.format}, {volume.dtype}, channels {volume.channels}, voxel {volume.voxel_um}, long in {longest}"
