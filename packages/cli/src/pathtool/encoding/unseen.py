"""The tissue of a slide that was not assessed, and what that means for its decision."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import ihcreq  # Its names load at first use, and a preview, which needs none, is spared torch.
from pathio import OVERVIEW_MPP, Coverage


@dataclass(frozen=True)
class Cause:
    code: str
    words: str
    remedy: str


CAUSES = {
    "missing": Cause("missing", "missing from the file", "Copy or scan the slide again."),
    "ink": Cause("ink", "under ink", "Clean the slide and scan it again."),
    "fold": Cause("fold", "folded", "Look at the slide, or cut another section."),
    "too_pale": Cause("too_pale", "too pale", "Look at the slide, or stain another section."),
    "blur": Cause("out_of_focus", "out of focus", "Scan it again."),
    "unfamiliar": Cause("unfamiliar", "far from the training data", "Look at the slide."),
}

_INK_ODDS = 3.0
"""A simulated stroke across a real focus divided its slide's odds by this, on average."""


@dataclass(frozen=True, eq=False)
class Account:
    """What a decision needs to know of a slide besides its assessment. It is small enough to keep for a cohort."""

    blurred_share: float
    centres_um: NDArray[np.float64]
    step_um: float
    shape: tuple[int, ...] = ()
    packed: bytes = b""
    """For each pixel of the overview: 0 off the tissue, 1 on it, or a cause from 2 on. Feature files have none."""
    through_ink_mm2: float = 0
    """Assessed through a marker's stroke, where that is enough to hold a focus."""

    @classmethod
    def of(
        cls, coverage: Coverage, veil: NDArray[np.bool_], centres_um: NDArray[np.float64], step_um: float
    ) -> "Account":
        labels = coverage.assessed.astype(np.uint8)
        for cause, mask in coverage.unseen.items():
            labels[mask] = 2 + list(CAUSES).index(cause)
        blurred = coverage.unseen_mm2.get("blur", 0.0)
        share = blurred / (blurred + coverage.assessed_mm2)
        inked = Coverage.of(coverage.assessed, {"ink": veil & coverage.assessed}).could_hide_focus
        return cls(share, centres_um, step_um, labels.shape, zlib.compress(labels.data, 1), inked.get("ink", 0))

    def coverage(self, assessment: "ihcreq.Assessment") -> Coverage | None:
        if not self.packed:
            return None
        labels = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(self.shape)
        tissue, unseen = labels == 1, {cause: labels == number for number, cause in enumerate(CAUSES, 2)}
        strange = self.centres_um[np.flatnonzero(assessment.unfamiliar)]
        corners = np.hstack([strange - self.step_um / 2, strange + self.step_um / 2]) / OVERVIEW_MPP
        for top, left, bottom, right in corners.round().astype(int).clip(0).tolist():
            unseen["unfamiliar"][top:bottom, left:right] = tissue[top:bottom, left:right]
        return Coverage.of(tissue, unseen)

    def decide(
        self, assessment: "ihcreq.Assessment", *thresholds: float
    ) -> tuple[list["ihcreq.Decision"], Coverage | None]:
        """At each threshold. A slide on which a focus could be hidden is never `no_request`."""
        coverage, reason = self.coverage(assessment), None
        if coverage and (hidden := coverage.could_hide_focus):
            parts = " and ".join(f"{max(a, 0.01):.2f} mm2 is {CAUSES[cause].words}" for cause, a in hidden.items())
            largest = CAUSES[next(iter(hidden))]
            reason = largest.code, f"of the tissue, {parts}, which could hide a focus. {largest.remedy}"
        return [
            ihcreq.decide(assessment, at, self.blurred_share, reason or self._doubt(assessment.score, at))
            for at in thresholds
        ], coverage

    def _doubt(self, score: float, threshold: float) -> tuple[str, str] | None:
        """A slide seen through ink is cleared only by a margin as wide as what ink takes from a focus."""
        if self.through_ink_mm2 and _INK_ODDS * score * (1 - threshold) >= threshold * (1 - score):
            seen = f"{self.through_ink_mm2:.2f} mm2 of the tissue was seen through ink, which can weaken a focus"
            return "ink", f"{seen}, and the score is near the threshold. {CAUSES['ink'].remedy}"
        return None
