"""What `pathtool preview` found in one input."""

from typing import Literal

from pathtool.results.result import Result

THUMBNAIL_FILE = "thumbnail.jpg"


class Preview(Result):
    job: Literal["preview"] = "preview"
    is_slide: bool = False
    format: str = ""
    size_um: tuple[float, ...] = ()
    """A slide's height and width, after a volume's depth. Empty without a pixel size."""
    refusal: str | None = None
    """Why a run would read it and yet not assess it."""
    patches: int = 0
    """To encode. Of a volume, estimated from `tissue_by_depth`."""
    tissue_mm2: float | None = None
    """Of a slide, what can be assessed; of a volume, the most in one slice."""
    pieces: int | None = None
    unseen_mm2: dict[str, float] = {}  # noqa: RUF012
    could_hide_focus: tuple[str, ...] = ()
    """The causes that would keep a slide from `no_request`."""
    blurred_share: float | None = None
    """Of a sample of a slide's tiles."""
    tissue_by_depth: tuple[tuple[float, float], ...] = ()
    """Micrometres of depth and square millimetres of tissue, for a sample of a volume's slices."""
    sections: tuple[int, ...] = ()
    """The slices shown, which are also those offered for labelling."""

    @property
    def is_provisional(self) -> bool:
        return True

    @property
    def problem(self) -> str | None:
        return self.failure or self.refusal

    @property
    def status(self) -> Literal["stops", "check", "ready"]:
        return "stops" if self.problem else "check" if self.warnings else "ready"

    @property
    def unseen_share(self) -> float:
        unseen = sum(self.unseen_mm2.values())
        return unseen / (unseen + (self.tissue_mm2 or 0)) if unseen else 0.0
