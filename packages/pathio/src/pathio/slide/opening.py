"""From a path to the reader of its format."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pathio.errors import PathioError, decoding
from pathio.kinds import PICTURES, TIFFS, visible
from pathio.slide.record import Slide, check_size

_SCANNERS = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".dcm", ".vms", ".vmu", ".svslide", ".czi", ".isyntax")
_SEGMENTS_CHECKED = 64


def open_slide(path: str | Path, mpp: float | None = None) -> Slide:
    """`mpp` replaces the pixel size that the file stores."""
    from pathio.slide.plain import open_picture, open_plain_tiff
    from pathio.slide.scanner import is_scanner_file, open_scanner_file

    path = Path(path)
    if not path.is_file():
        raise PathioError(f"{path}: is not a slide's file, or a folder that holds one. Check the path.")
    suffix = path.suffix.lower()
    with decoding(path):
        # OpenSlide would take an OME-TIFF for a plain one, and miss its pyramid and its pixel size.
        is_ome = suffix in (*TIFFS, ".svs", ".scn", ".bif") and _check_tiff(path)
        if not is_ome and is_scanner_file(path):
            slide = open_scanner_file(path)
        elif suffix in (*TIFFS, *PICTURES):
            slide = open_plain_tiff(path) if suffix in TIFFS else open_picture(path)
        else:
            raise PathioError(f"{path}: is damaged, or in no format that OpenSlide reads. Export it as a tiled TIFF.")
    return replace(slide, mpp=(mpp, mpp)) if mpp else slide


def is_slide(path: str | Path) -> bool:
    """Whether a file is a slide and not a volume or a slice of one: a scanner's format, or one colour image."""
    path = Path(path)
    suffix = path.suffix.lower()
    with suppress(PathioError), decoding(path):
        if suffix in TIFFS:
            import tifffile

            with tifffile.TiffFile(path) as tiff:
                return bool(tiff.series[0].axes in ("YXS", "SYX") and tiff.pages.first.photometric in (2, 6))
        if suffix in PICTURES:
            import numpy as np
            from PIL import Image

            with Image.open(path) as image:
                return bool(np.ptp(np.asarray(image.convert("RGB").resize((64, 64))), axis=2).any())
    return suffix in _SCANNERS


def find_slides(path: str | Path) -> list[Path]:
    """The slides in a folder and its subfolders, or the path itself if it is a file or holds none."""
    path = Path(path)
    with decoding(path):
        return (_search(path) if path.is_dir() else []) or [path]


def slide_name(path: str | Path) -> str:
    return re.sub(r"\.ome$", "", Path(path).stem, flags=re.IGNORECASE)


def _search(folder: Path) -> list[Path]:
    slides: dict[object, Path] = {}
    for child in visible(folder):
        if child.is_dir() and child.suffix != ".zarr" and not Path(f"{child}.mrxs").exists():
            slides |= {found: found for found in _search(child)}
        elif child.suffix.lower() in (*_SCANNERS, *TIFFS, *PICTURES):
            slides.setdefault(_dicom_series(child) or child, child)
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
