"""A case's source image, opened only if it is still the one that the result was made from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pathio import Biopsy, PathioError, ReadOptions, Slide, open_slide, open_volume, stamp, volume_exists
from pathtool.errors import PathtoolError
from pathtool.review.cases import Case


@contextmanager
def source_biopsy(case: Case) -> Iterator[Biopsy]:
    settings = case.settings
    if case.result and "voxel_um" not in settings:
        raise PathtoolError("This result was made from feature files, so it has no image. Run triage on the volume.")
    with open_volume(_present(case)) as volume:
        check_unchanged(case, volume.sources)
        voxel_um = tuple(settings["voxel_um"])
        yield Biopsy(volume, ReadOptions(voxel_um, settings["nuclear"], settings["cytoplasm"], settings["depth_axis"]))


def source_slide(case: Case) -> Slide:
    """With the pixel size that its file stores, which may not be the one that it was scored at."""
    slide = open_slide(_present(case))
    try:
        check_unchanged(case, slide.sources)
    except PathtoolError:
        slide.close()
        raise
    return slide


def check_unchanged(case: Case, sources: Iterable[Path]) -> None:
    if stamp(sources) != case.fingerprint:
        raise PathtoolError(
            f"{case.source}: has changed, or been copied, since this result was made, so it is not shown. "
            "Run it again to review it."
        )


def needed_options(biopsy: Biopsy) -> ReadOptions:
    """Only the options that the file itself would get wrong. A model remembers any others, for no reason."""
    options = biopsy.options
    for names in (["voxel_um"], ["nuclear", "cytoplasm"], ["depth_axis"]):
        fewer = replace(options, **dict.fromkeys(names))
        with suppress(PathioError):
            if Biopsy(biopsy.volume, fewer).settings() == biopsy.settings():
                options = fewer
    return options


def _present(case: Case) -> Path:
    if case.source is None:
        raise PathtoolError(case.failure)
    if not volume_exists(case.source):
        raise PathtoolError(f"{case.source}: has been moved or deleted. Put it back, or run it again where it is now.")
    return case.source
