"""A biopsy in three dimensions, from what its result already holds: where the tissue is, and where its risk lies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathtool.results.kinds import VolumeResult
from pathtool.results.patch_maps import read_patch_maps

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class CoreView:
    """The core from its side. Arrays are (slices, steps along it), from 0 to 1."""

    axis: str
    """The section's axis along which the core lies: x or y."""
    step_um: float
    depths_um: NDArray[np.float64]
    tissue: Floats
    """How much lies across the core, as a share of the most."""
    risk: Floats
    """The highest across the core."""

    def painted(self, ground: ArrayLike, tissue: ArrayLike, risk: ArrayLike) -> NDArray[np.float64]:
        """(slices, steps, 3), in those colours. The risk is squared, so that a low one leaves the tissue's."""
        rgb = ground + np.sqrt(self.tissue)[..., np.newaxis] * np.subtract(tissue, ground, dtype=float)
        return np.asarray(rgb + self.risk[..., np.newaxis] ** 2 * (risk - rgb))


def patch_grids(result: VolumeResult) -> tuple[Floats, Floats, float] | None:
    """Each patch's tissue and risk as (slices, rows, columns), and its side. None if the result places no patch.

    A slice's own risk is shared out by attention, the most attended patch having all of it. A slice that a search
    skipped shows the nearest one that it read.
    """
    patches = read_patch_maps(result.folder)
    if not len(patches.get("slice", ())):
        return None
    profile, slices = result.profile().columns(), patches["slice"]
    tissue, risk = np.zeros((2, result.slices, patches["row"].max() + 1, patches["column"].max() + 1), np.float32)
    where = slices, patches["row"], patches["column"]
    tissue[where], risk[where] = patches.get("tissue", 1), patches["attention"]
    risk *= (np.nan_to_num(profile["own_risk"]) / np.maximum(risk.max(axis=(1, 2)), 1e-30))[:, None, None]
    read = np.flatnonzero(~np.isnan(profile["patches"]))
    nearest = read[np.searchsorted((read[1:] + read[:-1]) / 2, np.arange(result.slices))]
    return tissue[nearest], risk[nearest], float(patches["patch_um"])


def along_core(result: VolumeResult) -> CoreView | None:
    if (grids := patch_grids(result)) is None:
        return None
    tissue, risk, side_um = grids
    across = 2 if tissue.shape[1] > tissue.shape[2] else 1
    amount, depths = tissue.sum(axis=across), np.array(result.profile().depth_um)
    return CoreView("yx"[2 - across], side_um, depths, amount / amount.max(), risk.max(axis=across))
