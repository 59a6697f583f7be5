"""What triage found in one volume: the sections to read, and what the reader must be warned of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mil3d import DepthProfile, choose_sections, is_grazing
from pathtool.errors import UsageError
from pathtool.results import Origin, VolumeResult
from pathtool.results.kinds import Chosen
from pathtool.results.profile import Profile

MOST_UNFAMILIAR = 0.5
"""Of a volume's patches."""
_ABRUPT_SHARE = 2 / 3


@dataclass(frozen=True)
class Selection:
    top: int = 3
    min_gap_um: float = 60.0
    search: bool = False
    """Go coarse to fine along depth, instead of scoring every slice."""

    def __post_init__(self) -> None:
        if not 1 <= self.top <= 50 or not 0 <= self.min_gap_um < float("inf"):
            raise UsageError("--top must be 1 to 50, and --min-gap-um 0 or more.")

    def choose(self, profile: DepthProfile, tissue: NDArray[np.float64]) -> list[int]:
        return choose_sections(profile, self.top, self.min_gap_um, tissue)


@dataclass(frozen=True, eq=False)
class Findings:
    slices: Sequence[int]
    """The slice number of each position in the profile."""
    profile: DepthProfile
    tissue: NDArray[np.float64]
    """How much each slice has, in any unit."""
    selection: Selection
    cautions: list[str]
    is_whole_volume: bool
    """Feature files are often of a few slices only."""

    @cached_property
    def chosen(self) -> list[int]:
        """Positions in the profile, the most urgent first."""
        return self.selection.choose(self.profile, self.tissue)

    @cached_property
    def grazing(self) -> NDArray[np.bool_]:
        return is_grazing(self.tissue)

    @property
    def unfamiliar_share(self) -> float:
        full = ~self.grazing
        return float(self.profile.unfamiliar[full].sum() / max(1, self.profile.patches[full].sum()))

    @property
    def is_unfamiliar(self) -> bool:
        return self.unfamiliar_share > MOST_UNFAMILIAR

    def warnings(self) -> list[str]:
        if not self.chosen:
            return ["No tissue was found, so nothing was scored. Check the file, its channels and the depth axis."]
        warnings = []
        if self.is_unfamiliar:
            warnings.append(
                f"This volume is unlike the training data ({self.unfamiliar_share:.0%} of its patches). "
                "Do not rely on its risks. Check the tissue type, the channels and the voxel size."
            )
        if self.is_whole_volume and (ends := self.abrupt_ends()):
            warnings.append(
                f"The tissue breaks off at slice {' and at slice '.join(map(str, ends))}, and nothing beyond that was "
                "assessed. If more was imaged, the file is only a part of it: copy or export it again."
            )
        own = np.where(self.grazing, self.profile.own_risk, 0)
        if own.max() > 0.5 > self.profile.own_risk[self.chosen].max():
            warnings.append(
                f"Slice {self.slices[int(own.argmax())]} scores {own.max():.2f}, but only grazes the tissue, where "
                "scores are unreliable. It was ranked after the full sections."
            )
        return warnings + self.cautions

    def abrupt_ends(self) -> list[int]:
        """The first and the last slice with tissue, each if it is nearly a full section. A biopsy tapers."""
        held = np.flatnonzero(self.tissue)
        full = _ABRUPT_SHARE * self.tissue.max()
        return [self.slices[end] for end in (held[0], held[-1]) if len(held) > 1 and self.tissue[end] >= full]

    def result(self, origin: Origin) -> VolumeResult:
        profile, by_slice = self.profile, self.by_slice()
        selected = tuple(
            Chosen(**{name: getattr(by_slice, name)[i] for name in Chosen.model_fields}) for i in self.chosen
        )
        return VolumeResult(
            **dict(origin),
            status="no tissue" if not selected else "unfamiliar" if self.is_unfamiliar else "scored",
            warnings=tuple(self.warnings()),
            risk=selected[0].risk if selected else None,
            selected=selected,
            slices=len(self.slices),
            slices_scored=int(np.count_nonzero(~np.isnan(profile.risk))),
            slices_read=int(profile.read.sum()),
            widest_gap_um=round(float(np.diff(profile.depths_um[profile.read]).max(initial=0)), 4),
            unfamiliar_share=round(self.unfamiliar_share, 4),
        )

    def by_slice(self) -> Profile:
        def rounded(values: NDArray[np.float64]) -> list[float | None]:
            return [None if np.isnan(value) else round(value, 6) for value in values.tolist()]

        profile = self.profile
        return Profile(
            slice=list(self.slices),
            depth_um=profile.depths_um.round(4).tolist(),
            risk=rounded(profile.risk),
            patches=[
                count if read else None for count, read in zip(profile.patches.tolist(), profile.read, strict=True)
            ],
            own_risk=rounded(profile.own_risk),
            spread=rounded(profile.spread),
            grazing=self.grazing.tolist(),
        )
