"""What to label next: where the ensemble's members disagree most."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mil3d import is_grazing
from pathtool.errors import PathtoolError
from pathtool.results import SlideResult, VolumeResult
from pathtool.review.scans import Scan

APART_UM = 60.0
"""A slice nearer than this to a labelled one shows much the same glands."""
MOST_A_VOLUME = 3
TOP_TILES = 3


@dataclass(frozen=True)
class Suggestion:
    scan: Scan
    slice: int | None
    disagreement: float
    """The standard deviation between members: of a slice's risk, or at a slide's most disputed tiles."""


def suggest(labelled: Mapping[Scan, Sequence[int | None]], count: int) -> list[Suggestion]:
    """`labelled` holds each scan's labelled slices, or None for a labelled slide.

    Every scan's best comes before any scan's second, since a new patient teaches more than a known one.
    """
    turns = []
    for scan, done in labelled.items():
        # A damaged result has nothing to suggest, and its own page says why.
        with suppress(PathtoolError, OSError):
            turns += list(enumerate(_of_slide(scan, done) if scan.is_slide else _of_volume(scan, done)))
    turns.sort(key=lambda turn: (turn[0], -turn[1].disagreement))
    return [suggestion for _, suggestion in turns[:count]]


def _of_slide(scan: Scan, done: Sequence[int | None]) -> Iterator[Suggestion]:
    assert isinstance(scan.result, SlideResult)
    uncertainty = np.sort(scan.result.table()["uncertainty"])[-TOP_TILES:]
    if not done and uncertainty.any():
        yield Suggestion(scan, None, float(uncertainty.mean()))


def _of_volume(scan: Scan, done: Sequence[int | None]) -> Iterator[Suggestion]:
    if not isinstance(scan.result, VolumeResult) or not scan.step_um:
        return
    profile = scan.result.profile().columns()
    depths, patches = profile["depth_um"], np.nan_to_num(profile["patches"])
    # Members disagree wildly over a sliver of tissue, and its label would teach little.
    spread = np.where(is_grazing(patches), 0, np.nan_to_num(profile["spread"]))
    for depth in depths[np.isin(profile["slice"], np.array(done, float))]:
        spread[np.abs(depths - depth) < APART_UM] = 0
    for _ in range(MOST_A_VOLUME):
        if spread[best := int(spread.argmax())] > 0:
            yield Suggestion(scan, int(profile["slice"][best]), float(spread[best]))
            spread[np.abs(depths - depths[best]) < APART_UM] = 0
