"""What triage found in one volume: the sections to read, and what the reader must be warned of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mil3d import DepthProfile, choose_sections, is_grazing
from pathtool.errors import UsageError


@dataclass(frozen=True)
class Selection:
    top: int = 3
    min_gap_um: float = 60.0
    search: bool = False
    """Go coarse to fine along depth, instead of scoring every slice."""

    def __post_init__(self) -> None:
        if not 1 <= self.top <= 50 or not 0 <= self.min_gap_um < float("inf"):
            raise UsageError("--top must be 1 to 50, and --min-gap-um 0 or more.")

    def choose(self, profile: DepthProfile, tissue_mm2: NDArray[np.float64] | None) -> list[int]:
        return choose_sections(profile, self.top, self.min_gap_um, tissue_mm2)


@dataclass(frozen=True, eq=False)
class Findings:
    slices: list[int]
    """The slice number of each position in the profile."""
    profile: DepthProfile
    tissue_mm2: NDArray[np.float64] | None
    selection: Selection
    model_caution: str | None

    @cached_property
    def chosen(self) -> list[int]:
        """Positions in the profile, the most urgent first."""
        return self.selection.choose(self.profile, self.tissue_mm2)

    @cached_property
    def grazing(self) -> NDArray[np.bool_]:
        return is_grazing(self.profile.patches if self.tissue_mm2 is None else self.tissue_mm2)

    @property
    def unfamiliar_share(self) -> float:
        full = ~self.grazing
        return float(self.profile.unfamiliar[full].sum() / max(1, self.profile.patches[full].sum()))

    @property
    def is_unfamiliar(self) -> bool:
        return self.unfamiliar_share > 0.5

    def warnings(self) -> list[str]:
        if not self.chosen:
            return ["No tissue was found, so nothing was scored. Check the file, its channels and the depth axis."]
        warnings = []
        if self.is_unfamiliar:
            warnings.append(
                f"This volume is unlike the training data ({self.unfamiliar_share:.0%} of its patches). "
                "Do not rely on its risks. Check the tissue type, the channels and the voxel size."
            )
        own = np.where(self.grazing, self.profile.own_risk, 0)
        if own.max() > 0.5 > self.profile.own_risk[self.chosen].max():
            warnings.append(
                f"Slice {self.slices[own.argmax()]} scores {own.max():.2f}, but only grazes the tissue, where "
                "scores are unreliable. It was ranked after the full sections."
            )
        return warnings + ([self.model_caution] if self.model_caution else [])

    def as_json(self) -> dict[str, Any]:
        profile = self.profile
        selected = [
            {
                "slice": self.slices[i],
                "depth_um": round(float(profile.depths_um[i]), 4),
                **{name: round(float(getattr(profile, name)[i]), 6) for name in ("risk", "own_risk", "spread")},
                "patches": int(profile.patches[i]),
                "grazing": bool(self.grazing[i]),
            }
            for i in self.chosen
        ]
        return {
            "status": "no tissue" if not selected else "unfamiliar" if self.is_unfamiliar else "scored",
            "warnings": self.warnings(),
            "risk": selected[0]["risk"] if selected else None,
            "selected": selected,
            "slices": len(self.slices),
            "slices_scored": int(np.count_nonzero(~np.isnan(profile.risk))),
            "slices_read": int(profile.read.sum()),
            "widest_gap_um": round(float(np.diff(profile.depths_um[profile.read]).max(initial=0)), 4),
            "unfamiliar_share": round(self.unfamiliar_share, 4),
        }

    def as_table(self) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
        profile = self.profile
        risk, own, spread = (values.round(6) for values in (profile.risk, profile.own_risk, profile.spread))
        patches = [count if read else None for count, read in zip(profile.patches, profile.read, strict=True)]
        rows = zip(self.slices, profile.depths_um, risk, patches, own, spread, strict=True)
        return ("slice", "depth_um", "risk", "patches", "own_risk", "spread"), list(rows)
