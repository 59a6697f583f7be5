"""Each job's result."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ihcreq import SlideDecision
from pathtool.records import Json, Record
from pathtool.results.geojson import read_outlines
from pathtool.results.patch_maps import read_patch_maps
from pathtool.results.profile import Profile
from pathtool.results.result import Origin, Outcome, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FOCI_FILE, UNSEEN_FILE = "foci.geojson", "unseen.geojson"
Columns = dict[str, NDArray[Any]]
"""As `pandas.DataFrame` takes them."""


def section_file(folder: Path, index: int) -> Path:
    return folder / f"slice-{index:04}.tiff"


class Sections(Result):
    """Of `triage sections`."""

    job: Literal["sections"] = "sections"
    sections: tuple[int, ...] = ()


class Chosen(Record):
    slice: int
    depth_um: float
    risk: float
    own_risk: float
    spread: float
    patches: int
    grazing: bool


class VolumeResult(Result):
    job: Literal["triage"] = "triage"
    status: Literal["scored", "unfamiliar", "no tissue", "failed"] = "failed"
    risk: float | None = None
    selected: tuple[Chosen, ...] = ()
    """In reading order."""
    slices: int = 0
    slices_scored: int = 0
    slices_read: int = 0
    widest_gap_um: float = 0
    unfamiliar_share: float = 0

    @property
    def outcome(self) -> Outcome:
        return "scored" if self.status == "scored" and not self.failure else "not_assessed"

    @property
    def urgency(self) -> float | None:
        return self.risk if self.outcome == "scored" else None

    def profile(self) -> Profile:
        return Profile.read(self.folder)

    def table(self) -> Columns:
        """A row a patch, with its centre and its slice's figures. From feature files, a row a slice."""
        profile = self.profile().columns()
        if not (patches := read_patch_maps(self.folder)):
            return profile
        rows = np.searchsorted(profile["slice"], patches["slice"])
        return {name: profile[name][rows] for name in ("slice", "depth_um", "risk", "own_risk")} | {
            name: patches[name] for name in ("x_um", "y_um", "attention")
        }

    def plot(self) -> "Figure":
        """The risk by depth, with the chosen sections."""
        from pathtool.results.plots import profile_plot  # Importing Matplotlib takes half a second.

        return profile_plot(self.profile(), [chosen.depth_um for chosen in self.selected])


class Focus(Record):
    """Its box is in full-resolution pixels from the corner of the scanned area."""

    probability: float
    uncertainty: float
    tiles: int
    x: int
    y: int
    width: int
    height: int
    piece: int | None = None


class Piece(Record):
    """A core, or one level of it. They are numbered in reading order."""

    number: int
    score: float | None
    """What the slide would score with this piece alone."""
    assessed_mm2: float
    x: int
    y: int
    """A point on it, in the same pixels as a focus."""


class SlideResult(Result):
    job: Literal["ihc"] = "ihc"
    decision: Literal["request", "no_request", "not_assessed"] = "not_assessed"
    score: float | None = None
    reason_code: str | None = None
    reason: str | None = None
    threshold: float | None = None
    foci: tuple[Focus, ...] = ()
    tiles: int | None = None
    tissue_mm2: float | None = None
    blurred_share: float | None = None
    unfamiliar_share: float | None = None
    assessed_mm2: float | None = None
    unseen_mm2: dict[str, float] = Field(default_factory=dict)
    """By cause. It and `assessed_mm2` add up to all the tissue."""
    pieces: tuple[Piece, ...] = ()

    @classmethod
    def failed(cls, origin: Origin, why: str) -> Self:
        return cls(**dict(origin), failure=why, reason_code="failed", reason=why)

    @property
    def outcome(self) -> Outcome:
        return "not_assessed" if self.failure else self.decision

    @property
    def urgency(self) -> float | None:
        return None if self.failure else self.score

    @property
    def is_provisional(self) -> bool:
        return self.decision == "not_assessed"

    def as_evidence(self) -> SlideDecision:
        """For the decision on its case."""
        decision, why = "not_assessed" if self.failure else self.decision, self.failure or self.reason or ""
        return SlideDecision(self.case, self.block, self.name, decision, self.urgency, why, self.person)

    def outlines(self) -> list[Json]:
        """Each focus's GeoJSON geometry."""
        return read_outlines(self.folder / FOCI_FILE, len(self.foci))

    def unseen_outlines(self) -> dict[str, Json]:
        """The GeoJSON geometry of the tissue that was not assessed, by cause."""
        return dict(zip(self.unseen_mm2, read_outlines(self.folder / UNSEEN_FILE, len(self.unseen_mm2)), strict=True))

    def table(self) -> Columns:
        """A row a window, with its centre. It has no rows if the slide was not assessed."""
        patches = read_patch_maps(self.folder)
        return {name: patches.get(name, np.empty(0)) for name in ("x_um", "y_um", "probability", "uncertainty")}

    def plot(self) -> "Figure":
        """Where the ambiguous tissue lies."""
        from pathtool.results.plots import ambiguity_plot

        return ambiguity_plot(self.table(), float(read_patch_maps(self.folder).get("patch_um", 1)))
