"""What an order is made of, and the states it can be in."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from ihcreq.cases import loose_key as loose_key

Mode = Literal["shadow", "approve", "automatic"]


class State(StrEnum):
    SHADOW = "shadow"
    """Recorded only. Nothing ever sends it."""
    AWAITING = "awaiting_approval"
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    """Handed over, by a route that does not say whether the order was taken."""
    ACCEPTED = "accepted"
    REFUSED = "refused"
    UNKNOWN = "unknown"
    """It may have arrived."""
    SUPPRESSED = "suppressed"
    """Not sent, because the laboratory's own records rule it out."""
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Identity:
    """A slide, as the laboratory's system knows it."""

    slide: str
    patient: str
    case: str
    block: str
    level: str
    stain: str
    family_name: str = ""
    given_name: str = ""

    @property
    def block_key(self) -> tuple[str, str]:
        return loose_key(self.case), loose_key(self.block)


@dataclass(frozen=True)
class Finding:
    """A slide for which the model asks for IHC."""

    identity: Identity
    score: float
    threshold: float
    model_sha256: str
    scanned_at: float
    """Seconds since 1970, as all times here."""
    first_seen_in: Mode = "automatic"
    """The mode when the slide arrived. An order is never bolder than that."""
    result: str = ""


@dataclass(frozen=True)
class Order:
    id: str
    """The placer order number."""
    panel: str
    finding: Finding
    state: State
    reason: str
    created_at: float
    released_by: str | None = None
    """None unless a person released it."""


@dataclass(frozen=True)
class Draft:
    """All that a message says."""

    id: str
    order: Order
    panel_name: str
    coding_system: str
    at: float
    cancel: bool = False


@dataclass(frozen=True)
class Message:
    id: str
    order_id: str
    cancel: bool
    body: bytes
    address: str


@dataclass(frozen=True)
class Reply:
    outcome: Literal["accepted", "sent", "refused", "unknown", "not_delivered"]
    """`not_delivered` only if the receiver cannot have acted on the message."""
    detail: str = ""
    body: bytes = b""


@dataclass(frozen=True)
class Objection:
    """Why the laboratory's records do not allow an order."""

    reason: str
    final: bool
    """If not, later records may allow it."""
