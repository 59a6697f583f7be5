"""From a path to the reader of its format."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from pathio.errors import PathioError, decoding
from pathio.kinds import PICTURES, TIFFS, by_specimen, is_n5, is_zarr, specimen_files, visible
from pathio.locations import url_of
from pathio.slide.record import Slide, check_size

_SCANNERS = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".dcm", ".vms", ".vmu", ".svslide", ".czi", ".isyntax")
_SEGMENTS_CHECKED = 64


def open_slide(path: str | Path, mpp: float | None = None) -> Slide:
    """`mpp` replaces the pixel size that the file stores."""
    path = Path(path)
    with decoding(path):
        slide: Slide = resolve_name(f"pathio.slide.{_reader(path)}")(path)
    return replace(slide, mpp=(mpp, mpp)) if mpp else slide


def _reader(path: Path) -> str:
    """Readers are named, not imported, so that a file loads only its own format's libraries."""
    suffix = path.suffix.lower()
    if url_of(path) or is_zarr(path):
        return "ome_zarr:open_zarr_slide"
    if sections := specimen_files(path):
        raise PathioError(
            f"{path}: its {len(sections)} images look like the sections of one volume, not like slides. "
            "Triage them as a volume; if they are slides, name their files one by one."
        )
    if not path.is_file():
        raise PathioError(f"{path}: is not a slide's file, or a folder that holds one. Check the path.")
    if suffix in (".isyntax", *PICTURES):
        return "plain:open_picture" if suffix in PICTURES else "isyntax:open_isyntax"
    # OpenSlide would take an OME-TIFF for a plain one, and miss its pyramid and its pixel size.
    if not (suffix in (*TIFFS, ".svs", ".scn", ".bif") and _check_tiff(path)):
        from pathio.slide.scanner import is_scanner_file

        if is_scanner_file(path):
            return "scanner:open_scanner_file"
        if suffix not in TIFFS:
            raise PathioError(f"{path}: is damaged, or in no format that OpenSlide reads. Export it as a tiled TIFF.")
    return "plain:open_plain_tiff"


def is_slide(path: str | Path) -> bool:
    """Whether a file is a slide and not a volume or a slice of one: a scanner's format, or one colour image."""
    path = Path(path)
    suffix = path.suffix.lower()
    with suppress(PathioError), decoding(path):
        if url_of(path) or is_zarr(path):
            from pathio.volume.zarr_image import ZarrImage

            return ZarrImage(path).level(0).is_colour_plane
        if suffix in TIFFS:
            from pathio.volume.tiff_stack import is_rgb, open_tiff, view_of

            with open_tiff(path) as (tiff, ome):
                series = tiff.series[0]
                if series.axes in ("YXS", "SYX"):
                    return is_rgb(series.keyframe)
                return bool(ome) and view_of(path, series).is_colour_plane
        if suffix in PICTURES:
            from pathio.volume.slice_files import has_colour

            return has_colour([path])
    return suffix in _SCANNERS


def find_slides(path: str | Path) -> list[Path]:
    """The slides in a folder and its subfolders, or the path itself if it is a file or holds none."""
    path = Path(path)
    with decoding(path):
        return (_search(path) if path.is_dir() else []) or [path]


def slide_name(path: str | Path) -> str:
    return re.sub(r"\.ome$", "", Path(path).stem, flags=re.IGNORECASE)


def _search(folder: Path) -> list[Path]:
    """A volume's sections stand as `folder/<specimen>`, which `open_slide` refuses by name."""
    if is_zarr(folder) or is_n5(folder):
        return [folder] if is_slide(folder) else []
    children, stacks = visible(folder), dict[Path, Path]()
    for specimen, numbered in by_specimen(children).items():
        from pathio.slide.serial import are_sections

        if are_sections(numbered):
            stacks |= dict.fromkeys(numbered.values(), folder / specimen)
    slides: dict[object, Path] = {}
    for child in children:
        if child.is_dir() and not Path(f"{child}.mrxs").exists():
            slides |= {found: found for found in _search(child)}
        elif child.suffix.lower() in (*_SCANNERS, *TIFFS, *PICTURES):
            found = stacks.get(child, child)
            slides.setdefault(_dicom_series(child) or found, found)
    return list(slides.values())


def _dicom_series(path: Path) -> str | None:
    """A DICOM slide is a file for each level, and any one of them opens it."""
    if path.suffix.lower() == ".dcm":
        with suppress(PathioError), open_slide(path) as slide:
            return slide.properties.get("dicom.SeriesInstanceUID")
    return None


def _check_tiff(path: Path) -> bool:
    """Refuse a file that is still being copied, which OpenSlide reads as black. Returns whether it is OME."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        check_size(path, (tiff.pages.first.imagelength, tiff.pages.first.imagewidth))
        file = tiff.filehandle
        for page in tiff.pages:
            stored = sorted((at, n) for at, n in zip(page.dataoffsets, page.databytecounts, strict=True) if n)
            # Compressed data is never all zeros. Uncompressed black is, so there only the last part is judged.
            step = max(1, len(stored) // _SEGMENTS_CHECKED) if page.compression != 1 else max(1, len(stored))
            for offset, count in stored[::-step]:
                # The end of a tile may be padding; that of a strip never is.
                file.seek(offset if page.tile else offset + count - min(count, 4096))
                if offset + count > file.size or not any(file.read(min(count, 4096))):
                    raise PathioError(f"{path}: is only partly written. Wait for the copy to end, or copy it again.")
        return bool(tiff.is_ome)
