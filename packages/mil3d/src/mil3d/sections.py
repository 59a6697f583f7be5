"""Which sections to hand to the pathologist."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError

if TYPE_CHECKING:
    from mil3d.profile import DepthProfile

GRAZING_SHARE = 1 / 3
_LEAST_APART_UM = 10.0
"""Sections nearer than this cut the same cells, whatever the profile does between them."""
_LEAST_DIP = 0.25


def is_grazing(tissue: ArrayLike) -> NDArray[np.bool_]:
    """Slices with some tissue, but less than a third as much as the full sections of the same volume."""
    amounts = np.asarray(tissue, np.float64)
    full = np.percentile(amounts[amounts > 0], 90) if amounts.any() else 0.0
    return (amounts > 0) & (amounts < GRAZING_SHARE * full)


def reading_priority(risk: ArrayLike, own_risk: ArrayLike, is_probability: bool = True) -> NDArray[np.float64]:
    """A slice's own log-odds, lowered halfway to its window's where that is less.

    Most poolings do not know which slice is the centre, so a lesion raises the risk of every window that
    holds it, also those centred where there is nothing to see. Context may therefore count against a slice,
    but never for it: where a neighbour holds the evidence, that neighbour is the one to read.
    """
    risks = np.array([risk, own_risk], np.float64)
    if is_probability:
        risks = np.clip(risks, 1e-15, 1 - 1e-15)
        risks = np.log(risks / (1 - risks))
    window, own = risks
    return np.asarray((own + np.minimum(own, window)) / 2)


def choose_sections(
    profile: "DepthProfile", top: int = 3, min_gap_um: float = 60.0, tissue: ArrayLike | None = None
) -> list[int]:
    """Indices of up to `top` slices, the most urgent first.

    They are at least `min_gap_um` apart, unless they are separate peaks: between them the slices' own risk falls
    to half of the lower one's, and by at least 0.25.
    Grazing slices come after all others. `tissue` is each slice's area; patch counts stand in without it.
    """
    if top < 1 or not min_gap_um >= 0:
        raise Mil3dError(f"top must be 1 or more and min_gap_um 0 or more, not {top} and {min_gap_um}.")
    grazing = is_grazing(profile.patches if tissue is None else tissue)
    order = np.lexsort((-reading_priority(profile.risk, profile.own_risk, profile.is_probability), grazing))
    heights = _heights(profile, grazing)
    chosen: list[int] = []
    for index in order[~np.isnan(profile.risk[order])].tolist():
        gaps = np.abs(profile.depths_um[chosen] - profile.depths_um[index])
        near = [(other, gap) for other, gap in zip(chosen, gaps, strict=True) if gap < min_gap_um - 1e-6]
        if all(gap >= _LEAST_APART_UM and _dips_between(heights, index, other) for other, gap in near):
            chosen.append(index)
        if len(chosen) == top:
            break
    return chosen


def _heights(profile: "DepthProfile", grazing: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Own risks from 0 to 1, NaN where they are unknown or unreliable."""
    own = np.where(grazing, np.nan, profile.own_risk)
    if profile.is_probability:
        return own
    low, high = np.fmin.reduce(own, initial=np.inf), np.fmax.reduce(own, initial=-np.inf)
    return (own - low) / (high - low) if high > low else np.zeros(len(own))


def _dips_between(heights: NDArray[np.float64], one: int, other: int) -> bool:
    lower = np.minimum(heights[one], heights[other])
    return bool((lower - heights[min(one, other) + 1 : max(one, other)] >= max(lower / 2, _LEAST_DIP)).any())


def evenly_spaced(depths_um: ArrayLike, count: int = 3, span_um: ArrayLike | None = None) -> list[int]:
    """The conventional choice: the slices nearest to `count` depths evenly spaced in their range, or `span_um`'s."""
    depths = np.asarray(depths_um, np.float64)
    span = depths if span_um is None else np.asarray(span_um)
    distances = np.abs(np.linspace(span.min(), span.max(), count + 2)[1:-1, np.newaxis] - depths)
    chosen = []
    for row in distances[: len(depths)]:
        chosen.append(int(row.argmin()))
        distances[:, chosen[-1]] = np.inf
    return sorted(chosen)
