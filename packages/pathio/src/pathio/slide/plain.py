"""Ordinary images as slides: OME-TIFF, untiled TIFF, PNG and JPEG."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pathio.errors import PathioError
from pathio.jpeg import JPEG, YCBCR
from pathio.kinds import is_side_picture
from pathio.pictures import check_fits, open_picture_file
from pathio.slide.colour import on_white, srgb_converter
from pathio.slide.downsamples import find_downsamples
from pathio.slide.gaps import Gaps, levels_seen, unwritten_tiles
from pathio.slide.levels import level_reader
from pathio.slide.planes import Planes, is_picture
from pathio.slide.record import Slide, believable
from pathio.volume.axes import NamedAxes
from pathio.volume.tiff_stack import open_tiff, tiff_description, tiff_sources, view_of

_UM_AN_INCH = 25_400
_APERIO_YCBCR = 33003


def open_plain_tiff(path: Path) -> Slide:
    with open_tiff(path) as (tiff, ome):
        series, page = _only_scene(path, tiff.series), tiff.pages.first
        white = np.iinfo(series.dtype).max if series.dtype.kind == "u" else 0
        levels = series.levels if page.is_tiled else [series]
        views = [view_of(path, level, white) for level in levels]
        if not is_picture(views[0]) or page.photometric in (3, 5):
            raise PathioError(f"{path}: is {series.axes} {series.shape} {series.dtype}. Save it as one RGB image.")
        names, voxel_um = tiff_description(tiff, ome, 1)
        mpp, to_srgb = believable(*(voxel_um[1:] if voxel_um else _tagged_mpp(page))), srgb_converter(page.iccprofile)
        if not page.is_tiled:
            # A strip is as wide as the image, so reading tile by tile would decode each one many times.
            check_fits(path, page.imagelength * page.imagewidth)
            whole = views[0].read(range(views[0].n_channels), (slice(None),) * 3)
            views = [NamedAxes(path, whole, "czyx")]
        found = find_downsamples([view.shape[1:] for view in views], [one.keyframe.tile or (1, 1) for one in levels])
        downsamples = tuple(found.values())
        unwritten = [
            [unwritten_tiles(one, downsample) for one in levels[level] if one.keyframe.is_tiled]
            for level, downsample in found.items()
        ]
        # A JPEG decoder that is given all three colours makes them RGB.
        decoded = page.compression == JPEG and page.planarconfig == 1
        ycbcr = (page.photometric == YCBCR and not decoded) or page.compression == _APERIO_YCBCR
        planes = Planes([views[level] for level in found], downsamples, names, ycbcr)

    def gaps(wanted: float) -> Iterator[Gaps]:
        yield from planes.transparent(wanted)
        yield from (one for level, _ in levels_seen(downsamples, wanted) for one in unwritten[level])

    return Slide(
        path=path,
        format="OME-TIFF" if ome else "TIFF",
        shape=views[0].shape[1:],
        mpp=mpp,
        downsamples=downsamples,
        sources=tiff_sources(path, ome),
        reader=planes.read,
        to_srgb=to_srgb,
        gaps=gaps,
    )


def _tagged_mpp(page: Any) -> list[float | None]:
    if aperio := re.search(r"^Aperio.*\|MPP = ([\d.]+)", page.description, re.DOTALL):
        return [float(aperio[1])] * 2
    um_a_unit = {2: _UM_AN_INCH, 3: 10_000}.get(page.resolutionunit, 0)
    return [um_a_unit / per_unit if per_unit else None for per_unit in page.resolution[::-1]]


def open_picture(path: Path) -> Slide:
    with open_picture_file(path) as image:
        x_dpi, y_dpi = image.info.get("dpi", (0, 0))
        mpp = believable(*(_UM_AN_INCH / float(dpi) if dpi else None for dpi in (y_dpi, x_dpi)))
        rgba = image.convert("RGBA") if image.has_transparency_data else None
        pixels, gaps = on_white(rgba or image), [Gaps(np.asarray(rgba.getchannel("A")) == 0, (1, 1))] if rgba else []
        name, to_srgb = image.format or "picture", srgb_converter(image.info.get("icc_profile"))
    read = level_reader([pixels.shape], [1.0], lambda _, rows, columns: pixels[rows, columns])
    shape = (pixels.shape[0], pixels.shape[1])
    return Slide(path, name, shape, mpp, (1.0,), (path,), read, to_srgb=to_srgb, gaps=lambda _: gaps)


def _only_scene(path: Path, images: Sequence[Any]) -> Any:
    """Tissue in a second scene would go unseen."""
    first, *others = images
    scenes = [other for other in others if other.keyframe.is_tiled and not is_side_picture(other.name or "")]
    if first.kind == "ome" and any(10 * scene.size > first.size for scene in scenes):
        raise PathioError(f"{path}: holds {len(scenes) + 1} scenes. Export each as a file of its own.")
    return first
