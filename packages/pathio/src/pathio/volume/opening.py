"""From a path to the reader of its format."""

import os
import re
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from pathio.errors import PathioError, decoding
from pathio.kinds import COMPANION, TIFFS, is_bdv_xml, is_n5, is_zarr, specimen_files, visible
from pathio.locations import url_of
from pathio.volume.record import Volume

# Readers are named, not imported, so that a file loads only its own format's libraries.
_BDV, _N5, _TIFF, _ZARR = "bdv:open_bdv", "n5:open_n5", "tiff_stack:open_tiff_stack", "ome_zarr:open_ome_zarr"
_FOLDER = "slice_folder:open_slice_folder"
_FILE_READERS = {
    ".xml": "bdv_xml:open_bdv_xml",
    ".h5": _BDV,
    ".hdf5": _BDV,
    ".ims": "imaris:open_imaris",
    **dict.fromkeys((*TIFFS, COMPANION), _TIFF),
}
_WHOLE_VOLUMES = (".zarr", ".n5", ".h5", ".hdf5", ".ims", COMPANION)


def open_volume(path: str | Path) -> Volume:
    """Open OME-Zarr (also by its URL), BigDataViewer, Imaris, N5, TIFF or a folder of slices."""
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
        volume: Volume = resolve_name(f"pathio.volume.{reader}")(path)
        return volume


def volume_exists(path: Path) -> bool:
    """Also true of a URL, which is not looked up, and of `folder/<specimen>` in a folder of sections."""
    return path.exists() or bool(url_of(path) or specimen_files(path))


def find_volumes(path: str | Path) -> list[Path]:
    """The volumes in a folder and its subfolders, or the path itself if it is one or holds none."""
    path = Path(path)
    with decoding(path):
        return (_search(path) if path.is_dir() else []) or [path]


def volume_name(path: str | Path) -> str:
    """The file or folder name without its format's suffixes."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100  (a link keeps its own name)
    suffixes = r"(\.ome)?\.(zarr|n5|xml|h5|hdf5|ims|tiff?|btf|tf[28]|(companion\.)?ome)$"
    return re.sub(rf"(?<=[^.]){suffixes}", "", name, flags=re.IGNORECASE)


def _reader(path: Path) -> str | None:
    if url_of(path) or is_zarr(path):
        return _ZARR
    if not path.is_dir():
        return _FILE_READERS.get(path.suffix.lower()) if path.exists() else "slice_folder:open_specimen"
    if is_n5(path):
        return _N5
    from pathio.volume.slice_folder import is_slice_folder

    # A preview picture beside whole volumes does not make their folder a volume.
    holds_volumes = any(child.suffix.lower() in _WHOLE_VOLUMES for child in visible(path))
    return _FOLDER if not holds_volumes and is_slice_folder(path) else None


def _search(path: Path) -> list[Path]:
    reader = _reader(path) if path.exists() else None
    if reader == _FOLDER:
        from pathio.volume.slice_folder import specimens_in

        return specimens_in(path) or [path]
    if reader is None:
        return _search_children(path) if path.is_dir() else []
    if path.suffix.lower() == ".xml":
        return [path] if is_bdv_xml(path) else []
    listed_as_xml = reader in (_BDV, _N5) and (xml := path.absolute().with_suffix(".xml")).is_file() and is_bdv_xml(xml)
    return [] if listed_as_xml else [path]


def _search_children(folder: Path) -> list[Path]:
    """An OME-TIFF of several files is listed once, by its companion or else by its first file."""
    found: list[Path] = []
    parts: set[Path] = set()
    for child in sorted(visible(folder), key=lambda child: child.suffix.lower() != COMPANION):
        if child not in parts:
            found += _search(child)
            if _FILE_READERS.get(child.suffix.lower()) == _TIFF:
                from pathio.volume.ome_xml import find_ome_xml

                with suppress(PathioError), decoding(child):
                    parts.update(ome.parts if (ome := find_ome_xml(child)) else ())
    return sorted(found)
