"""From a path to the reader of its format."""

import os
import re
from pathlib import Path
from pkgutil import resolve_name

from pathio.errors import PathioError, decoding
from pathio.kinds import TIFFS, is_bdv_xml, is_zarr, visible
from pathio.volume.record import Volume

# Readers are named, not imported, so that a file loads only its own format's libraries.
_BDV = "bdv:open_bdv"
_FILE_READERS = {
    **dict.fromkeys((".xml", ".h5", ".hdf5"), _BDV),
    **dict.fromkeys(TIFFS, "tiff_stack:open_tiff_stack"),
}


def open_volume(path: str | Path) -> Volume:
    """Open OME-Zarr, BigDataViewer (either file), a TIFF stack or a slice folder."""
    path = Path(path)
    if not path.exists():
        raise PathioError(f"{path}: does not exist. Check the path.")
    with decoding(path):
        reader = _reader(path)
        if reader is None:
            raise PathioError(
                f"{path}: is not a volume that can be read. Give OME-Zarr, BigDataViewer XML or HDF5, "
                "a TIFF stack, or a folder of slices."
            )
        volume: Volume = resolve_name(f"pathio.volume.{reader}")(path)
        return volume


def find_volumes(path: str | Path) -> list[Path]:
    """The volumes in a folder and its subfolders, or the path itself if it is one or holds none."""
    path = Path(path)
    with decoding(path):
        return (_search(path) if path.is_dir() else []) or [path]


def volume_name(path: str | Path) -> str:
    """The file or folder name without its format's suffixes."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100  (a link keeps its own name)
    return re.sub(r"(?<=[^.])(\.ome)?\.(zarr|xml|h5|hdf5|tiff?|btf)$", "", name, flags=re.IGNORECASE)


def _reader(path: Path) -> str | None:
    if not path.is_dir():
        return _FILE_READERS.get(path.suffix.lower())
    if is_zarr(path) or path.suffix.lower() == ".zarr":
        return "ome_zarr:open_ome_zarr"
    from pathio.volume.slice_folder import is_slice_folder

    # A preview picture beside whole volumes does not make their folder a volume.
    holds_volumes = any(child.suffix.lower() in (".zarr", ".h5", ".hdf5") for child in visible(path))
    return "slice_folder:open_slice_folder" if not holds_volumes and is_slice_folder(path) else None


def _search(path: Path) -> list[Path]:
    if path.is_dir():
        return [path] if _reader(path) else [found for child in visible(path) for found in _search(child)]
    if path.suffix.lower() == ".xml":
        return [path] if is_bdv_xml(path) else []
    reader = _reader(path)
    xml = path.with_suffix(".xml")
    listed_as_xml = reader == _BDV and xml.is_file() and is_bdv_xml(xml)
    return [path] if reader and not listed_as_xml else []
