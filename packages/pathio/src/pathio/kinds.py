"""What kind of file a path is, told without importing any decoder."""

import re
from collections.abc import Iterable
from pathlib import Path

from pathio.errors import PathioError

TIFFS = (".tif", ".tiff", ".btf", ".tf2", ".tf8")
PICTURES = (".png", ".jpg", ".jpeg")
COMPANION = ".ome"
ZIPPED_ZARRS = (".ozx", ".zarr.zip")
SECTION_NAME = re.compile(r"(.+)_(\d+)")
"""`<specimen>_<slice>`."""


def visible(folder: str | Path) -> list[Path]:
    return sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))


def is_zarr(path: Path) -> bool:
    if path.name.lower().endswith(ZIPPED_ZARRS):
        return path.exists()
    markers = ("zarr.json", ".zgroup", ".zarray")
    return path.is_dir() and (path.suffix.lower() == ".zarr" or any((path / name).is_file() for name in markers))


def is_n5(path: Path) -> bool:
    return path.is_dir() and (path.suffix.lower() == ".n5" or (path / "attributes.json").is_file())


def is_bdv_xml(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<SpimData" in file.read(4096)


def is_side_picture(name: str) -> bool:
    """Whether an image's name says that it is a scanner's photograph of the glass."""
    return bool(re.search(r"\b(label|macro|thumbnail|overview)\b", name, re.IGNORECASE))


def by_specimen(files: Iterable[str | Path]) -> dict[str, dict[int, Path]]:
    """The images named `<specimen>_<slice>`, by specimen and then by slice number."""
    groups: dict[str, dict[int, Path]] = {}
    for file in map(Path, files):
        if file.suffix.lower() in (*TIFFS, *PICTURES) and (name := SECTION_NAME.fullmatch(file.stem)):
            groups.setdefault(name[1], {}).setdefault(int(name[2]), file)
    return {specimen: dict(sorted(found.items())) for specimen, found in groups.items()}


def specimen_files(path: Path) -> dict[int, Path]:
    """The sections that `folder/<specimen>` stands for, where nothing has that very name."""
    if path.exists() or not path.parent.is_dir():
        return {}
    own = [file for file in visible(path.parent) if file.name.startswith(f"{path.name}_")]
    found = by_specimen(own).get(path.name, {})
    if twins := by_specimen(set(own) - set(found.values())).get(path.name):
        number, twin = twins.popitem()
        raise PathioError(f"{twin}: is the same slice as {found[number].name}. Remove one of the two.")
    return found
