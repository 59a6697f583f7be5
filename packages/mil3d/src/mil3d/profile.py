"""Risk at every depth. Each slice's vector is computed once, and the window slides over the vectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mil3d.attention import Slices
from mil3d.bags import as_slice
from mil3d.errors import Mil3dError
from mil3d.network import MILNetwork, pack
from mil3d.scaling import FeatureRange
from mil3d.windows import MISSING

_WINDOWS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class DepthProfile:
    """One value a slice. Risks are NaN where a slice has no patches."""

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


@torch.inference_mode()
def slide_window(
    networks: Sequence[MILNetwork],
    scaling: FeatureRange,
    slices: Iterable[Any],
    depths_um: NDArray[np.float64],
    windows: NDArray[np.intp],
    risk_of: Callable[[Tensor], NDArray[np.float64]],
) -> DepthProfile:
    """`windows` indexes each slice's neighbours; `risk_of` turns logits into risk."""
    count, like = len(depths_um), networks[0].classifier.weight
    vectors = like.new_zeros(len(networks), count, networks[0].attention.embed.out_features)
    log_mass = like.new_zeros(len(networks), count)
    patches, unfamiliar, seen = np.zeros(count, np.intp), np.zeros(count, np.intp), 0
    for index, item in enumerate(slices):
        seen += 1
        features = as_slice(item, f"Slice {index}", len(scaling.mean)) if index < count else None
        if features is None:
            continue
        patches[index], unfamiliar[index] = len(features), scaling.unfamiliar(features[:, 0]).sum()
        packed, mask = (part.to(like.device) for part in pack([[features[:, 0]]]))
        for member, network in enumerate(networks):
            found, _ = network.attention.packed(packed, mask)
            vectors[member, index], log_mass[member, index] = found.vectors[0, 0], found.log_mass[0, 0]
    if seen != count:
        raise Mil3dError(f"There are {seen} slices and {count} depths. Give a depth for each slice.")

    present = torch.from_numpy(patches > 0).to(like.device)
    risk, own = np.full((2, len(networks), count), np.nan)
    scored = np.flatnonzero(patches)
    for start in range(0, len(scored), _WINDOWS_AT_ONCE):
        centres = scored[start : start + _WINDOWS_AT_ONCE]
        around = torch.from_numpy(windows[centres]).to(like.device)
        for member, network in enumerate(networks):
            window = Slices(vectors[member, around], log_mass[member, around], present[around] & (around != MISSING))
            risk[member, centres] = risk_of(network.classify(window))
            own[member, centres] = risk_of(network.classify_alone(window.centre()))
    return DepthProfile(depths_um, risk.mean(0), own.mean(0), risk.std(0), patches, unfamiliar)
