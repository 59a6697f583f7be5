"""Which orders go out by themselves."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ihcreq.orders.records import Finding, Mode, State

Text = Annotated[str, Field(min_length=1, max_length=100)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Panel(Settings):
    """The stains to order, as the laboratory's system names them."""

    code: Text
    name: Text = "Immunohistochemistry"
    coding_system: Text | None = None


class Limits(Settings):
    """Past one of these, an automatic order waits for a person."""

    per_case: int = Field(default=4, ge=0)
    per_day: int = Field(default=40, ge=0)
    max_age_hours: float = Field(default=72, gt=0)


@dataclass(frozen=True)
class Tally:
    """Orders that have been let out."""

    in_case: int
    in_day: int
    stopped: bool


class Policy(Settings):
    mode: Mode = "shadow"
    panel: Panel
    limits: Limits = Limits()

    def first_state(self, finding: Finding, tally: Tally, now: float) -> tuple[State, str]:
        modes, limits = (self.mode, finding.first_seen_in), self.limits
        if "shadow" in modes:
            return State.SHADOW, "" if self.mode == "shadow" else "the slide arrived in shadow mode."
        for applies, reason in (
            (self.mode == "approve", ""),
            (finding.caution, finding.caution),
            ("approve" in modes, "the slide arrived in approve mode."),
            (tally.stopped, "ordering was stopped."),
            (tally.in_case >= limits.per_case, f"the case has reached its cap of {limits.per_case}."),
            (tally.in_day >= limits.per_day, f"the cap of {limits.per_day} in 24 hours is reached."),
            (self.too_old(finding, now), f"the scan is over {limits.max_age_hours:g} hours old."),
        ):
            if applies:
                return State.AWAITING, reason
        return State.QUEUED, ""

    def too_old(self, finding: Finding, now: float) -> bool:
        return now - finding.scanned_at > 3600 * self.limits.max_age_hours
