"""Coarse to fine along depth: the sections of an exhaustive profile, from a fraction of the slices."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.estimator import MILEstimator
from mil3d.profile import DepthProfile
from mil3d.sections import choose_sections
from mil3d.windows import MISSING, window_indices, window_offsets

STRIDE_UM = 10.0
"""The most that the first pass aims to skip: it meets a lesion of 20 um twice, so once away from its rim."""
SHARE = 0.2
"""Of the slices, the most that are read, unless the first pass alone needs nearly as many."""
_FEWEST_REFINED = 24


def first_pass(depths_um: NDArray[np.float64], spacing_um: float) -> list[int]:
    """The slices nearest to a lattice whose stride divides `spacing_um`, so that they are each other's context."""
    stride = spacing_um / np.ceil(spacing_um / STRIDE_UM)
    lattice = np.arange(depths_um[0], depths_um[-1] + stride / 2, stride)
    return sorted(set(np.searchsorted((depths_um[1:] + depths_um[:-1]) / 2, lattice).tolist()))


def most_read(model: MILEstimator, depths_um: ArrayLike) -> int:
    """How many slices a search reads at most."""
    depths = np.asarray(depths_um, np.float64)
    coarse = first_pass(depths, _spacing_um(model))
    return min(len(depths), max(int(SHARE * len(depths)), len(coarse) + _FEWEST_REFINED))


def _spacing_um(model: MILEstimator) -> float:
    return model.reach_um / max(model.neighbours, 1)


def search_profile(
    model: MILEstimator,
    read: Callable[[list[int]], Iterable[Any]],
    depths_um: ArrayLike,
    choose: Callable[[DepthProfile], list[int]] = choose_sections,
) -> DepthProfile:
    """A profile that is dense only about the sections that `choose` picks from it.

    `read(indices)` gives those slices' features. It is called once a round, and never twice for a slice.
    """
    depths = np.asarray(depths_um, np.float64)
    windows = window_indices(depths, window_offsets(model.neighbours, model.reach_um))
    wanted, budget = first_pass(depths, _spacing_um(model)), most_read(model, depths)
    known: dict[int, Any] = {}
    while wanted:
        known |= zip(wanted, read(wanted), strict=True)
        indices = range(len(depths))
        profile = model.depth_profile(map(known.get, indices), depths, read=np.isin(indices, list(known)))
        # Context can only lower a slice's priority, so one that lacks it is ranked at its best until it is read.
        hopeful = choose(replace(profile, risk=np.where(np.isnan(profile.risk), profile.own_risk, profile.risk)))
        wanted = sorted(_next_round(hopeful, profile, windows)[: budget - len(known)])
    return profile


def _next_round(chosen: list[int], profile: DepthProfile, windows: NDArray[np.intp]) -> list[int]:
    """Slices not yet read, the most useful first."""
    read, wanted = np.flatnonzero(profile.read), []
    for rank, index in enumerate(chosen):
        if rank == 0:
            near = np.flatnonzero(np.abs(profile.depths_um - profile.depths_um[index]) < STRIDE_UM)
        else:
            beside = read[np.clip(np.searchsorted(read, index) + np.array([-1, 1]), 0, len(read) - 1)]
            near = ((beside + index) // 2)[np.abs(profile.depths_um[beside] - profile.depths_um[index]) > STRIDE_UM / 2]
        # A slice's context is read only once no slice beside it could take its place.
        unread = near[~profile.read[near]]
        wanted += (unread if unread.size else windows[index]).tolist()
    return [index for index in dict.fromkeys(wanted) if index != MISSING and not profile.read[index]]
