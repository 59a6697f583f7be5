"""`pathtool convert`."""

import logging
from dataclasses import replace
from pathlib import Path

from pathio import (
    CYTOPLASM,
    NUCLEAR,
    ReadOptions,
    Volume,
    choose_channels,
    convert_volume,
    is_slide,
    open_volume,
    stamp,
    url_of,
    volume_name,
    with_depth_first,
)
from pathtool.errors import PathtoolError, UsageError
from pathtool.files import StrPath, whole_folder
from pathtool.progress import Progress, silent

log = logging.getLogger(__name__)


def convert(
    path: StrPath,
    out: StrPath,
    reading: ReadOptions | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    missing_is_empty: bool = False,
) -> None:
    """Write every channel as a pyramidal OME-Zarr. What `reading` says is stored, and need not be given again."""
    path, out = Path(path), Path(out)
    _check_target(out, overwrite)
    if path.is_file() and is_slide(path):
        raise PathtoolError(f"{path}: is a slide, and convert takes volumes. Slides are read as they are.")
    with open_volume(path) as opened:
        volume = opened.at(reading.time if reading else None)
        for source in map(Path.resolve, volume.sources):
            if source.is_relative_to(out.resolve()) or out.resolve().is_relative_to(source):
                raise UsageError(f"{out}: overlaps the volume that it is made from. Give another name.")
        if not missing_is_empty:
            volume.check_whole(range(len(volume.channels)))
        before, described = stamp(volume.sources), _described(volume, reading or ReadOptions())
        if described.voxel_um is None:
            log.warning("%s stores no voxel size, so nor will the copy. Give it with --voxel-um Z,Y,X.", path)
        with whole_folder(out) as draft, progress(f"Converting {volume_name(path)}", 1) as advance:
            convert_volume(described, draft, advance)
            if stamp(volume.sources) != before:
                raise PathtoolError(f"{path}: changed while it was read. Run again once it is whole.")


def _check_target(out: Path, overwrite: bool) -> None:
    if url_of(out) or out.suffix.lower() != ".zarr":
        raise UsageError(f"{out}: must be a local name that ends in .zarr, such as biopsy.ome.zarr.")
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        if not any((out / marker).is_file() for marker in ("zarr.json", ".zgroup")):
            raise UsageError(f"{out}: already exists and holds other things. Give another name.")
        if not overwrite:
            raise UsageError(f"{out}: already exists. Give another name, or --overwrite to replace it.")


def _described(volume: Volume, reading: ReadOptions) -> Volume:
    names = list(volume.channels)
    if reading.nuclear is not None or reading.cytoplasm is not None:
        nuclear, cytoplasm = choose_channels(volume, (reading.nuclear, reading.cytoplasm))
        # Another channel's name must not claim either role.
        names = [str(i) if NUCLEAR.search(name) or CYTOPLASM.search(name) else name for i, name in enumerate(names)]
        names[nuclear], names[cytoplasm] = "nuclear", "cytoplasm"
    volume = replace(volume, channels=tuple(names), voxel_um=reading.voxel_um or volume.voxel_um)
    return with_depth_first(volume, reading.depth_axis or 0)
