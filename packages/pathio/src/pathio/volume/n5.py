"""N5: one dataset, a pyramid of them, a group of channels, or BigDataViewer's setups."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathio.documents import json_or_none
from pathio.errors import PathioError
from pathio.holes import Stored, files_under, hole_finder
from pathio.kinds import visible
from pathio.volume.axes import NamedAxes, name_axes
from pathio.volume.bdv_setups import Setups
from pathio.volume.native import open_native, within
from pathio.volume.record import Region, Volume, Voxel, channel_names, time_series
from pathio.volume.stains import names_a_channel
from pathio.volume.units import voxel_in_um


def open_n5(path: Path, xml: Path | None = None) -> Volume:
    if not (numbered := _numbered(path, "setup")):
        groups = _channel_groups(path)
        return _open_groups(path, groups, [_Dataset(group, path) for group in groups])
    setups = Setups(path, xml, list(numbered))
    times = sorted({time for setup in numbered.values() for time in _numbered(setup, "timepoint")})

    def at(time: int) -> Volume:
        groups = [setup / f"timepoint{times[time]}" for setup in numbered.values()]
        datasets = [_Dataset(group, path) for group in groups]
        setups.check_fused([dataset.shape for dataset in datasets])
        return replace(setups.describe(_open_groups(path, groups, datasets), times[time]), format="BigDataViewer N5")

    return time_series(at, len(times))


def _open_groups(path: Path, groups: Sequence[Path], datasets: Sequence["_Dataset"]) -> Volume:
    first, whole = datasets[0], [NamedAxes(path, dataset, dataset.axes, dataset.stored) for dataset in datasets]
    if len({(d.shape, d.dtype) for d in datasets}) > 1 or (len(whole) > 1 and whole[0].n_channels > 1):
        raise PathioError(f"{path}: its datasets are not channels of one image. Name the one to use: {groups[0]}.")
    names = channel_names(path, [g.name for g in groups] if len(groups) > 1 else [], len(whole) * whole[0].n_channels)

    def at(time: int) -> Volume:
        views = [view.at(time) for view in whole]

        def read(channels: Sequence[int], region: Region) -> NDArray[Any]:
            if len(views) == 1:
                return views[0].read(channels, region)
            return np.concatenate([views[channel].read([0], region) for channel in channels])

        return Volume(
            path=path,
            format="N5",
            shape=views[0].shape,
            dtype=first.dtype,
            channels=names,
            voxel_um=first.voxel_um(views[0].shape[0]),
            levels=len(_numbered(groups[0], "s")) or 1,
            chunks=views[0].chunks,
            sources=(path,),
            reader=read,
            find_hole=hole_finder(views[0].stored if len(views) == 1 else lambda c: views[c].stored(0), read),
        )

    return time_series(at, whole[0].time_points)


def _numbered(group: Path, prefix: str) -> dict[int, Path]:
    found = ((re.fullmatch(rf"{prefix}(\d+)", child.name), child) for child in visible(group))
    return dict(sorted((int(name[1]), child) for name, child in found if name))


def _channel_groups(group: Path) -> list[Path]:
    if "dimensions" in (json_or_none(group / "attributes.json") or {}) or _numbered(group, "s"):
        return [group]
    children = sorted(filter(Path.is_dir, visible(group)), key=lambda child: (len(child.name), child.name))
    if len(children) == 1:
        return _channel_groups(children[0])
    if children and all(names_a_channel(child.name) for child in children):
        return children
    remedy = f"Name the one to use, such as {children[0]}." if children else "Copy or export it again."
    raise PathioError(f"{group}: holds {len(children)} N5 datasets. {remedy}")


class _Dataset:
    """N5 lists x first. This is the usual way round, with x last."""

    def __init__(self, folder: Path, root: Path) -> None:
        folder = folder / "s0" if _numbered(folder, "s") else folder
        self._folder, self._attributes = folder, dict[str, Any]()
        for group in reversed([folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]):
            self._attributes |= json_or_none(group / "attributes.json") or {}
        self.shape, self.chunks = (tuple(self._attributes[key][::-1]) for key in ("dimensions", "blockSize"))
        self.dtype = np.dtype(self._attributes["dataType"])
        stored = self._attributes.get("axes", [])[::-1] or self._attributes.get("transform", {}).get("axes")
        if stored:
            self.axes = [axis[:1].lower() for axis in stored]
        else:
            # A short first axis is the channel's; otherwise the first two are x and y.
            interleaved = len(self.shape) == 4 and self.shape[-1] <= 4
            self.axes = name_axes("qyxc" if interleaved else "q" * (len(self.shape) - 2) + "yx", self.shape)

    def voxel_um(self, slices: int) -> Voxel | None:
        """N5 has no standard for it. These are n5-viewer's, Neuroglancer's, COSEM's and ImageJ's ways."""
        found, count = self._attributes, len(self.shape)
        if isinstance(pixel := found.get("pixelResolution"), dict):
            axes, sizes, units = list("xyz"), pixel["dimensions"], [pixel.get("unit")] * 3
        elif "resolution" in found:
            axes, sizes, units = self.axes[::-1], found["resolution"], found.get("units", [found.get("unit")] * count)
        elif transform := found.get("transform"):
            axes, sizes, units = transform["axes"], transform["scale"], transform["units"]
        else:
            sizes = [found.get(f"pixel{side}") for side in ("Width", "Height", "Depth")]
            axes, units = list("xyz"), [found.get("unit", found.get("xUnit"))] * 3
        size, unit = dict(zip(axes, sizes, strict=False)), dict(zip(axes, units, strict=False))
        return voxel_in_um([size.get(axis) for axis in "zyx"], [unit.get(axis) for axis in "zyx"], slices)

    def stored(self) -> Stored:
        return Stored.of_files(files_under(self._folder), self.shape, self.chunks, step=-1)

    @cached_property
    def _store(self) -> Any:
        return open_native("n5", self._folder).T

    def __getitem__(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        return np.asarray(self._store[within(key, self.shape)])
