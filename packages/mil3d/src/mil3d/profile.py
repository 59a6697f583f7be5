"""Risk at every depth. Each slice's vector is computed once, and the window slides over the vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mil3d.attention import Slices
from mil3d.bags import as_slice
from mil3d.errors import Mil3dError
from mil3d.linear import LinearPath
from mil3d.network import MILNetwork, Patches, pack
from mil3d.scaling import FeatureRange
from mil3d.windows import MISSING

_PATCHES_AT_ONCE = 512
_WINDOWS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class DepthProfile:
    """One value a slice. Risks are NaN where a slice has no patches, or where it or its context was not read."""

    depths_um: NDArray[np.float64]
    risk: NDArray[np.float64]
    """The paper's profile: the risk of the window centred on each slice."""
    own_risk: NDArray[np.float64]
    """The risk of each slice without its neighbours."""
    spread: NDArray[np.float64]
    """The standard deviation of `risk` between the ensemble's members."""
    patches: NDArray[np.intp]
    unfamiliar: NDArray[np.intp]
    """How many of those patches are unlike the training patches."""
    attention: Sequence[NDArray[np.float32]]
    """Each slice's attention on its patches, as the members' mean."""
    read: NDArray[np.bool_]
    """False for the slices that a search skipped."""
    is_probability: bool = True
    """False if the risks are a regressor's numbers or a survival model's log hazards."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """The parts of a fitted model."""

    networks: Sequence[MILNetwork]
    linear: LinearPath | None
    scaling: FeatureRange
    risk_of: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    """From outputs, (..., outputs)."""
    is_probability: bool


@torch.inference_mode()
def slide_window(
    scorer: Scorer,
    slices: Iterable[Any],
    depths_um: NDArray[np.float64],
    windows: NDArray[np.intp],
    read: NDArray[np.bool_],
) -> DepthProfile:
    """`windows` indexes each slice's neighbours."""
    networks, linear, scaling = scorer.networks, scorer.linear, scorer.scaling
    count, like = len(depths_um), networks[0].classifier.weight
    vectors = like.new_zeros(len(networks), count, networks[0].attention.embed.out_features)
    log_mass = like.new_zeros(len(networks), count)
    patches, unfamiliar = np.zeros((2, count), np.intp)
    attention = [np.zeros(0, np.float32)] * count
    terms = np.zeros((count, 2, len(like)))
    for group in _groups(slices, count, len(scaling.mean)):
        indices = list(group)
        patches[indices] = [len(features) for features in group.values()]
        unfamiliar[indices] = [scaling.unfamiliar(features).sum() for features in group.values()]
        if linear:
            terms[indices] = [linear.terms(features) for features in group.values()]
        packed, mask = (part.to(like.device) for part in pack([[features] for features in group.values()]))
        shares = like.new_zeros(mask.shape)
        for member, network in enumerate(networks):
            found, attended = network.attention.packed(packed, mask)
            vectors[member, indices], log_mass[member, indices] = found.vectors[:, 0], found.log_mass[:, 0]
            shares += attended / len(networks)
        for index, row in zip(indices, shares[:, 0].cpu().numpy(), strict=True):
            attention[index] = row[: patches[index]]

    present = (patches[windows] > 0) & (windows != MISSING)
    outputs, alone = np.full((2, len(networks), count, len(like)), np.nan)
    scored = np.flatnonzero(patches)
    for start in range(0, len(scored), _WINDOWS_AT_ONCE):
        centres = scored[start : start + _WINDOWS_AT_ONCE]
        around, there = (torch.from_numpy(part[centres]).to(like.device) for part in (windows, present))
        for member, network in enumerate(networks):
            window = Slices(vectors[member, around], log_mass[member, around], there)
            outputs[member, centres] = network.classify(window).cpu().numpy()
            alone[member, centres] = network.classify_alone(window.centre()).cpu().numpy()
    if linear:
        evidence = linear.evidence(terms[windows[scored]], present[scored])
        outputs[:, scored], alone = linear.blend(outputs[:, scored], evidence.sum(1)), linear.blend(alone, terms.sum(1))
    risk, own = scorer.risk_of(outputs), scorer.risk_of(alone).mean(0)
    risk[:, ~(read[windows] | (windows == MISSING)).all(1)] = np.nan
    return DepthProfile(
        depths_um, risk.mean(0), own, risk.std(0), patches, unfamiliar, attention, read, scorer.is_probability
    )


def _groups(slices: Iterable[Any], count: int, width: int) -> Iterator[dict[int, Patches]]:
    """The slices that have patches, by index, a few at a time: one alone is too small for a fast matrix product."""
    group: dict[int, Patches] = {}
    seen = 0
    for seen, item in enumerate(slices, 1):
        if seen <= count and (features := as_slice(item, f"Slice {seen - 1}", width)) is not None:
            group[seen - 1] = features[:, 0].copy()  # The caller may fill the same array with the next slice.
        if sum(map(len, group.values())) >= _PATCHES_AT_ONCE:
            yield group
            group = {}
    if seen != count:
        raise Mil3dError(f"There are {seen} slices and {count} depths. Give a depth for each slice.")
    if group:
        yield group
