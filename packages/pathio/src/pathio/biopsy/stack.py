"""A volume with its channels, depth axis and voxel size settled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.biopsy.channels import choose_channels, named_channels
from pathio.biopsy.colour_section import ColourSection
from pathio.biopsy.section import Section
from pathio.biopsy.slabs import read_planes
from pathio.errors import PathioError
from pathio.volume.record import MAX_PLANE_PIXELS, Volume, Voxel
from pathio.volume.stains import colour_order

PIXEL_RANGE_UM = (0.05, 4.0)
"""Coarser than this, nuclei are not resolved."""
STEP_RANGE_UM = (0.05, 500.0)
_ON_END_RATIO = 5
_THINNEST_NUMBERED_UM = 0.3
_SPOTTIER = 1.5
"""Than the other channel. In real prostate, nuclei are 2 to 10 times as spotty as eosin."""


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say about itself, or says wrongly. Axes are the file's own z, y, x."""

    voxel_um: Voxel | None = None
    nuclear: int | str | None = None
    cytoplasm: int | str | None = None
    depth_axis: int | None = None
    time: int | None = None
    """Which of several time points, counted from 0."""


class Biopsy:
    """A stack of two-channel sections. Raises `PathioError` rather than guess what would change a result."""

    def __init__(self, volume: Volume, options: ReadOptions | None = None) -> None:
        self.options = options = options or ReadOptions()
        self.volume = volume = volume.at(options.time)
        self.in_colour = volume.rgb and options.nuclear is None and options.cytoplasm is None
        """Whether its sections are already painted in H&E colours."""
        self._colours = colour_order(volume.channels) or (0, 1, 2)
        stains = (options.nuclear, options.cytoplasm)
        self.channels = self._colours if self.in_colour else choose_channels(volume, stains)
        voxel_um = options.voxel_um or volume.voxel_um
        if voxel_um is None:
            raise PathioError(f"{volume.path}: {volume.why_no_voxel}. Give it with `voxel_um=Z,Y,X`.")
        self.voxel_um: Voxel = voxel_um
        self.depth_axis = axis = _choose_depth_axis(volume, voxel_um, options)
        row, column = (i for i in range(3) if i != axis)
        self.n_slices, self.step_um = volume.shape[axis], voxel_um[axis]
        self.pixel_um = (voxel_um[row], voxel_um[column])
        self.size_um = (volume.shape[row] * voxel_um[row], volume.shape[column] * voxel_um[column])
        self._check_sizes(volume.shape[row] * volume.shape[column])

    @property
    def depths_um(self) -> NDArray[np.float64]:
        return np.arange(self.n_slices, dtype=np.float64) * self.step_um

    def settings(self) -> dict[str, Any]:
        """Every choice made in reading, as plain data."""
        roles = {"nuclear": self.channels[0], "cytoplasm": self.channels[1]}
        return {
            "voxel_um": [float(size) for size in self.voxel_um],
            **(dict.fromkeys(roles) | {"pixels": "false-coloured RGB"} if self.in_colour else roles),
            "depth_axis": self.depth_axis,
            **({"time": self.volume.time} if self.volume.time_points > 1 else {}),
        }

    def sections(self, indices: Iterable[int] | None = None) -> Iterator[Section]:
        """The sections asked for (all by default), from shallow to deep."""
        indices = range(self.n_slices) if indices is None else list(indices)
        if outside := [index for index in indices if not 0 <= index < self.n_slices]:
            raise PathioError(f"{self.volume.path}: has slices 0 to {self.n_slices - 1}, not {outside[0]}.")
        for index, plane in read_planes(self.volume, self.channels, self.depth_axis, indices):
            yield self.section(index, plane)

    def section(self, index: int, plane: NDArray[Any]) -> Section:
        """A plane of `channels`, as the kind of section that it is."""
        return (ColourSection if self.in_colour else Section)(index, plane, self.pixel_um)

    def check_pixels(self) -> None:
        """Refuse a partial copy; and, unless the user chose the channels, two that their pixels do not bear out."""
        self.volume.check_whole(self.channels)
        if self.volume.rgb:
            self._check_colours()
        if self.in_colour or self.options.nuclear is not None or self.options.cytoplasm is not None:
            return
        named, (first, second), in_doubt = named_channels(self.volume) != [None, None], self.channels[:2], False
        for index in dict.fromkeys(self.n_slices * quarter // 4 for quarter in (2, 1, 3)):
            (section,) = self.sections([index])
            # With the roles reversed, tissue must be sought in the other channel.
            reverse = Section(index, section.pixels[::-1], self.pixel_um)
            if reverse.survey.has_tissue:
                as_cytoplasm, as_nuclear = reverse.survey.spottiness
                if as_cytoplasm > _SPOTTIER * as_nuclear:
                    raise PathioError(
                        f"{self.volume.path}: channel {second} looks more like nuclei than channel {first} does. "
                        f"Say which is which, probably `nuclear={second}` `cytoplasm={first}`."
                    )
                if named or as_nuclear > _SPOTTIER * as_cytoplasm:
                    return
                in_doubt = True
        if in_doubt:
            raise PathioError(
                f"{self.volume.path}: neither the names nor the pixels of its channels tell which shows nuclei. "
                f"Say which is which, such as `nuclear={first}` `cytoplasm={second}`."
            )

    def _check_colours(self) -> None:
        """An RGB file may hold H&E colours on white, or two channels of fluorescence on black."""
        ((index, plane),) = read_planes(self.volume, self._colours, self.depth_axis, [self.n_slices // 2])
        light, dark = ColourSection(index, plane, self.pixel_um).glass_shares
        if self.in_colour and light <= max(dark, 0.01):
            raise PathioError(
                f"{self.volume.path}: is RGB but dark, like fluorescence and unlike H&E colours. "
                "Say which colour is which, such as `nuclear=red` `cytoplasm=green`."
            )
        if not self.in_colour and light > max(dark, 0.2):
            raise PathioError(
                f"{self.volume.path}: is in H&E colours, so its red, green and blue are not stains. "
                "Leave out `nuclear` and `cytoplasm` for it."
            )

    def _check_sizes(self, plane_pixels: int) -> None:
        (finest, coarsest), (thinnest, thickest) = PIXEL_RANGE_UM, STEP_RANGE_UM
        if not (all(finest <= size <= coarsest for size in self.pixel_um) and thinnest <= self.step_um <= thickest):
            raise PathioError(
                f"{self.volume.path}: a voxel of {','.join(f'{size:g}' for size in self.voxel_um)} um cannot "
                f"be used: pixels must be {finest:g} to {coarsest:g} um, and slices {thinnest:g} to "
                f"{thickest:g} um apart. If that size is wrong, give `voxel_um=Z,Y,X`."
            )
        every = self.volume.numbered_every
        if self.in_colour and every > 1 and self.voxel_um[0] < _THINNEST_NUMBERED_UM * every:
            raise PathioError(
                f"{self.volume.path}: its sections are numbered {every:.0f} apart, which is too far for a step of "
                f"{self.voxel_um[0]:g} um. In `voxel_um=Z,Y,X`, Z is the distance from one file to the next."
            )
        if max(plane_pixels, self.size_um[0] * self.size_um[1]) > MAX_PLANE_PIXELS:
            raise PathioError(
                f"{self.volume.path}: a slice is over the limit of {MAX_PLANE_PIXELS:,} pixels or square "
                "micrometres. Crop or downsample it."
            )


def _choose_depth_axis(volume: Volume, voxel_um: Voxel, options: ReadOptions) -> int:
    if options.depth_axis is not None:
        if options.depth_axis not in (0, 1, 2):
            raise PathioError(f"{volume.path}: has no axis {options.depth_axis}. Give `depth_axis=0`, 1 or 2.")
        return options.depth_axis
    z, y, x = (count * size for count, size in zip(volume.shape, voxel_um, strict=True))
    if z > _ON_END_RATIO * max(y, x) and voxel_um[0] <= STEP_RANGE_UM[1]:
        raise PathioError(
            f"{volume.path}: is {z:g} um along z but {y:g} x {x:g} um across, like a core on end. "
            "Say which axis is depth with `depth_axis` (often 1 for such files; 0 keeps z)."
        )
    return 0
