"""What kind of file a path is, told without importing any decoder."""

from pathlib import Path

TIFFS = (".tif", ".tiff", ".btf")
PICTURES = (".png", ".jpg", ".jpeg")


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_bdv_xml(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<SpimData" in file.read(4096)
