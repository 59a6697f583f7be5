"""A scan's source image, opened only if it is still the one that the result was made from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pathio import Biopsy, InputId, Slide, identify, open_slide, open_volume, volume_exists
from pathtool.errors import PathtoolError
from pathtool.review.scans import Scan


@contextmanager
def source_biopsy(scan: Scan) -> Iterator[Biopsy]:
    if scan.result.settings.step_um:
        raise PathtoolError("This result was made from feature files, so it has no image. Run triage on the volume.")
    with open_volume(_present(scan)) as volume:
        identity = _verified(scan, volume.sources)
        yield Biopsy(volume, scan.result.settings.reading)
        identity.check_unchanged()


def source_slide(scan: Scan) -> Slide:
    """With the pixel size that its file stores, which may not be the one that it was scored at."""
    slide = open_slide(_present(scan))
    try:
        _verified(scan, slide.sources)
    except PathtoolError:
        slide.close()
        raise
    return slide


def _verified(scan: Scan, sources: Iterable[Path]) -> InputId:
    if not (identity := identify(sources)).matches(scan.result.input.fingerprint):
        raise PathtoolError(
            f"{scan.source}: has changed since this result was made, so it is not shown. Run it again to review it."
        )
    return identity


def _present(scan: Scan) -> Path:
    if scan.source is None or not scan.result.input.fingerprint:
        raise PathtoolError(scan.result.failure)
    if not volume_exists(scan.source):
        raise PathtoolError(f"{scan.source}: has been moved or deleted. Put it back, or run it again where it is now.")
    return scan.source
