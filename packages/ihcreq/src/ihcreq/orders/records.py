"""What an order is made of, and the states it can be in."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal, get_args

from ihcreq.cases import loose_key

Mode = Literal["shadow", "approve", "automatic"]


def most_careful(*modes: Mode) -> Mode:
    return min(modes, key=get_args(Mode).index)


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
    """Not sent, because the laboratory's own records rule it out or no longer support it."""
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"


UNSENT = (State.AWAITING, State.QUEUED, State.REFUSED)
OUT = (State.SENT, State.ACCEPTED, State.UNKNOWN)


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
    caution: str = ""
    """Why the model had not earned automatic orders when it judged the slide."""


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
    released_at: float | None = None
    doubt: str = ""
    """What the records now have against it."""
    overruled: str = ""
    """A doubt that a person has seen, and set aside."""
    superseded: bool = False
    """Nothing supports it any more, and its block is free for another order."""

    @property
    def waits_for_case(self) -> bool:
        return self.state == State.QUEUED and self.released_at is None

    @property
    def contradicted(self) -> bool:
        """It has gone out, the records were corrected afterwards, and no person has dealt with that."""
        return self.state in OUT and self.doubt not in ("", self.overruled)

    @property
    def why(self) -> str:
        """All that explains its state."""
        doubt = "" if self.doubt == self.overruled else self.doubt
        return " ".join(dict.fromkeys(filter(None, (self.reason, doubt))))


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
    """It is ruled out. If not, it waits."""
    for_a_person: bool = False
    """The records cannot settle it, and a person who has read the reason may release the order."""
    lapses: bool = False
    """It rules out only an order that still waits for a person. One that is on its way waits."""


Check = Callable[[Identity], Objection | None]
"""Asks the laboratory's current records whether a slide's block may be stained."""
