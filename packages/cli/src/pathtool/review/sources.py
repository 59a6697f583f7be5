"""A case's source image, opened only if it is still the one that the result was made from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pathio import Biopsy, Slide, identify, open_slide, open_volume, volume_exists
from pathtool.errors import PathtoolError
from pathtool.review.cases import Case


@contextmanager
def source_biopsy(case: Case) -> Iterator[Biopsy]:
    if case.result.settings.step_um:
        raise PathtoolError("This result was made from feature files, so it has no image. Run triage on the volume.")
    with open_volume(_present(case)) as volume:
        check_unchanged(case, volume.sources)
        yield Biopsy(volume, case.result.settings.reading)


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
    if not identify(sources).matches(case.result.input.fingerprint):
        raise PathtoolError(
            f"{case.source}: has changed since this result was made, so it is not shown. Run it again to review it."
        )


def _present(case: Case) -> Path:
    if case.source is None or not case.result.input.fingerprint:
        raise PathtoolError(case.result.failure)
    if not volume_exists(case.source):
        raise PathtoolError(f"{case.source}: has been moved or deleted. Put it back, or run it again where it is now.")
    return case.source
