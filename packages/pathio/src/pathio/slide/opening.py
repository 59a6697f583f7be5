"""From a path to the reader of its format."""

import re
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from pathio.errors import PathioError, decoding
from pathio.kinds import PICTURES, TIFFS, by_specimen, is_n5, is_zarr, specimen_files, visible
from pathio.locations import url_of
from pathio.plugins import SLIDE_READERS, VOLUME_READERS, open_with_plugin, plugin_suffix
from pathio.slide.record import Slide

_SCANNERS = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".dcm", ".vms", ".vmu", ".svslide", ".czi", ".isyntax")


def open_slide(path: str | Path, mpp: float | None = None) -> Slide:
    """`mpp` replaces the pixel size that the file stores."""
    path = Path(path)
    with decoding(path):
        if (suffix := plugin_suffix(SLIDE_READERS, path)) and path.exists():
            slide: Slide = open_with_plugin(SLIDE_READERS, suffix, path)
        else:
            slide = resolve_name(f"pathio.slide.{_reader(path)}")(path)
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
    from pathio.slide.tiff_checks import check_tiff

    if suffix not in (*TIFFS, ".svs", ".scn", ".bif") or check_tiff(path):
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
    read_as_slide, read_as_volume = (plugin_suffix(group, path) for group in (SLIDE_READERS, VOLUME_READERS))
    if read_as_slide and not read_as_volume:
        return True
    if read_as_volume:
        # A format that may hold either is a slide if it opens as one.
        with suppress(PathioError), open_slide(path):
            return bool(read_as_slide) or suffix in _SCANNERS
        return False
    with suppress(PathioError), decoding(path):
        if url_of(path) or is_zarr(path):
            from pathio.volume.zarr_image import ZarrImage

            with closing(ZarrImage(path)) as image:
                return image.level(0).is_colour_plane(image.labels)
        if suffix in TIFFS:
            from pathio.volume.tiff_stack import is_rgb, open_tiff, view_of

            with open_tiff(path) as (tiff, ome):
                series = tiff.series[0]
                if series.axes in ("YXS", "SYX"):
                    return is_rgb(series.keyframe)
                return ome is not None and view_of(path, series).is_colour_plane(ome.describe(1)[0])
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
    path = Path(path)
    if suffix := plugin_suffix(SLIDE_READERS, path):
        return path.name[: -len(suffix)] or path.name
    return re.sub(r"(\.ome)?(\.zarr)?$", "", path.stem, flags=re.IGNORECASE)


def _search(folder: Path) -> list[Path]:
    """A volume's sections stand as `folder/<specimen>`, which `open_slide` refuses by name."""
    if is_zarr(folder) or is_n5(folder) or _has_plugin(folder):
        return [folder] if is_slide(folder) else []
    children, stacks = visible(folder), dict[Path, Path]()
    for specimen, numbered in by_specimen(children).items():
        from pathio.slide.serial import are_sections

        if are_sections(numbered):
            stacks |= dict.fromkeys(numbered.values(), folder / specimen)
    slides: dict[object, Path] = {}
    for child in children:
        if _has_plugin(child) or is_zarr(child) or (child.is_dir() and not Path(f"{child}.mrxs").exists()):
            slides |= {found: found for found in _search(child)}
        elif child.suffix.lower() in (*_SCANNERS, *TIFFS, *PICTURES):
            found = stacks.get(child, child)
            slides.setdefault(_dicom_series(child) or found, found)
    return list(slides.values())


def _has_plugin(path: Path) -> bool:
    return any(plugin_suffix(group, path) for group in (SLIDE_READERS, VOLUME_READERS))


def _dicom_series(path: Path) -> str | None:
    """A DICOM slide is a file for each level, and any one of them opens it."""
    if path.suffix.lower() == ".dcm":
        with suppress(PathioError), open_slide(path) as slide:
            return slide.properties.get("dicom.SeriesInstanceUID")
    return None
