"""From a path to the reader of its format."""

import os
import re
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from pathio.errors import PathioError, decoding
from pathio.kinds import COMPANION, TIFFS, is_bdv_xml, is_n5, is_zarr, specimen_files, visible
from pathio.locations import url_of
from pathio.plugins import VOLUME_READERS, open_with_plugin, plugin_suffix
from pathio.volume.record import Volume
from pathio.volume.slice_names import by_channel, channel_files

# Readers are named, not imported, so that a file loads only its own format's libraries.
_BDV, _N5, _TIFF, _ZARR = "bdv:open_bdv", "n5:open_n5", "tiff_stack:open_tiff_stack", "ome_zarr:open_ome_zarr"
_FOLDER, _STACKS = "slice_folder:open_slice_folder", "channel_stacks:open_channel_stacks"
_FILE_READERS = {
    ".xml": "bdv_xml:open_bdv_xml",
    ".h5": _BDV,
    ".hdf5": _BDV,
    ".ims": "imaris:open_imaris",
    **dict.fromkeys((*TIFFS, COMPANION), _TIFF),
}
_WHOLE_VOLUMES = (".zarr", ".ozx", ".n5", ".h5", ".hdf5", ".ims", COMPANION)


def open_volume(path: str | Path) -> Volume:
    """Open OME-Zarr (also by its URL), BigDataViewer, Imaris, N5, TIFF, a folder of slices, or a plug-in's format."""
    path = Path(path)
    with decoding(path):
        if not volume_exists(path):
            raise PathioError(f"{path}: does not exist. Check the path.")
        if (reader := _reader(path)) is None and path.is_dir() and (found := _search(path)):
            if len(found) > 1:
                raise PathioError(f"{path}: is not one volume, but holds {len(found)}. Name one, such as {found[0]}.")
            path, reader = found[0], _reader(found[0])
        if reader is None:
            raise PathioError(
                f"{path}: is not one volume that can be read. Give OME-Zarr, BigDataViewer, Imaris, N5, "
                "a TIFF stack, or a folder of slices."
            )
        is_suffix = reader.startswith(".")
        volume: Volume = (
            open_with_plugin(VOLUME_READERS, reader, path)
            if is_suffix
            else resolve_name(f"pathio.volume.{reader}")(path)
        )
        return volume


def volume_exists(path: str | Path) -> bool:
    """Also true of a URL, which is not looked up, and of `folder/<specimen>` in a folder of sections or stacks."""
    path = Path(path)
    return path.exists() or bool(url_of(path) or specimen_files(path) or channel_files(path))


def find_volumes(path: str | Path) -> list[Path]:
    """The volumes in a folder and its subfolders, or the path itself if it is one or holds none."""
    path = Path(path)
    with decoding(path):
        return (_search(path) if path.is_dir() else []) or [path]


def volume_name(path: str | Path) -> str:
    """The file or folder name without its format's suffixes."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100  (a link keeps its own name)
    if suffix := plugin_suffix(VOLUME_READERS, Path(name)):
        return name[: -len(suffix)] or name
    suffixes = r"(\.ome)?\.(zarr(\.zip)?|ozx|n5|xml|h5|hdf5|ims|tiff?|btf|tf[28]|(companion\.)?ome)$"
    return re.sub(rf"(?<=[^.]){suffixes}", "", name, flags=re.IGNORECASE)


def _reader(path: Path) -> str | None:
    """One of pathio's own, or else the suffix that a plug-in reads."""
    if suffix := plugin_suffix(VOLUME_READERS, path):
        return suffix
    if url_of(path) or is_zarr(path):
        return _ZARR
    if not path.exists():
        return "slice_folder:open_specimen" if specimen_files(path) else _STACKS
    if not path.is_dir():
        return _FILE_READERS.get(path.suffix.lower())
    if is_n5(path):
        return _N5
    from pathio.volume.channel_stacks import are_channel_stacks
    from pathio.volume.slice_folder import is_slice_folder

    # A preview picture beside whole volumes does not make their folder a volume.
    if any(child.suffix.lower() in _WHOLE_VOLUMES or plugin_suffix(VOLUME_READERS, child) for child in visible(path)):
        return None
    if is_slice_folder(path):
        return _FOLDER
    alone = are_channel_stacks(channel_files(path)) and not any(_search(sub) for sub in visible(path) if sub.is_dir())
    return _STACKS if alone else None


def _search(path: Path) -> list[Path]:
    reader = _reader(path) if path.exists() else None
    if reader == _FOLDER:
        from pathio.volume.slice_folder import specimens_in

        return specimens_in(path) or [path]
    if reader is None:
        return _search_children(path) if path.is_dir() else []
    if reader == _FILE_READERS[".xml"]:
        return [path] if is_bdv_xml(path) else []
    listed_as_xml = reader in (_BDV, _N5) and (xml := path.absolute().with_suffix(".xml")).is_file() and is_bdv_xml(xml)
    return [] if listed_as_xml else [path]


def _search_children(folder: Path) -> list[Path]:
    """An OME-TIFF of several files is listed once, by its companion or else by its first file."""
    from pathio.volume.channel_stacks import are_channel_stacks
    from pathio.volume.ome_xml import find_ome_xml

    stacks = {file: (name, files) for name, files in by_channel(folder).items() if name for file in files.values()}
    found: list[Path] = []
    parts: set[Path] = set()
    for child in sorted(visible(folder), key=lambda child: child.suffix.lower() != COMPANION):
        if child in parts:
            continue
        if child in stacks and are_channel_stacks(files := stacks[child][1]):
            found.append(folder / stacks[child][0])
            parts.update(files.values())
            continue
        found += _search(child)
        if _FILE_READERS.get(child.suffix.lower()) == _TIFF:
            with suppress(PathioError), decoding(child):
                parts.update(ome.parts if (ome := find_ome_xml(child)) else ())
    return sorted(found)
