"""How much of a slide's tissue was assessed, how much was unseen and why, and whether that could hide a focus."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from pathio.slide.overview import Mask, area_mm2, box, disc, touching

SMALLEST_FOCUS_UM = 200.0
"""Across: a few glands."""
_HIDDEN_SHARE = 2 / 3


@dataclass(frozen=True, eq=False)
class Coverage:
    """Every pixel of tissue is in exactly one of `assessed` and `unseen`."""

    assessed: Mask
    unseen: Mapping[str, Mask]
    """By cause. Causes that hide nothing are left out."""
    blind: Mask
    """The connected regions of unseen tissue that could hide a focus."""

    @classmethod
    def of(cls, tissue: Mask, unseen: Mapping[str, Mask], focus_um: float = SMALLEST_FOCUS_UM) -> "Coverage":
        """Where causes overlap, the first counts."""
        hidden, causes = np.zeros_like(tissue), {}
        for cause, mask in unseen.items():
            if (own := mask & ~hidden).any():
                causes[cause] = own
                hidden |= own
        return cls(tissue & ~hidden, causes, _blind(hidden, focus_um) if causes else hidden)

    @property
    def assessed_mm2(self) -> float:
        return area_mm2(self.assessed)

    @property
    def unseen_mm2(self) -> dict[str, float]:
        return {cause: area_mm2(mask) for cause, mask in self.unseen.items()}

    @property
    def unseen_share(self) -> float:
        unseen = sum(self.unseen_mm2.values())
        return unseen / (unseen + self.assessed_mm2) if unseen else 0.0

    @property
    def could_hide_focus(self) -> dict[str, float]:
        """The square millimetres of `blind` by cause, the largest first. Empty if no focus could be hidden."""
        areas = {cause: area_mm2(mask & self.blind) for cause, mask in self.unseen.items()}
        return {cause: areas[cause] for cause in sorted(areas, key=lambda cause: -areas[cause]) if areas[cause]}


def _blind(hidden: Mask, focus_um: float) -> Mask:
    """A focus is hidden once most of it is. So a line that is thinner than a focus hides none, however long it is."""
    focus = disc(focus_um).astype(np.float32)
    blind, near = np.zeros_like(hidden), box(hidden)
    covered = cv2.filter2D(hidden[near].view(np.uint8), cv2.CV_32F, focus, borderType=cv2.BORDER_CONSTANT)
    blind[near] = touching(hidden[near], np.rint(covered) >= _HIDDEN_SHARE * focus.sum())
    return blind
