"""HL7 v2.5.1: the OML^O21 that places or cancels an order, and the acknowledgement of it."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

import hl7
from pydantic import Field

from ihcreq.orders.outputs.interface import Output
from ihcreq.orders.policy import Text
from ihcreq.orders.records import Draft, Message, Reply

Name = Annotated[str, Field(max_length=20)]
_ESCAPES = {ord(mark): f"\\{code}\\" for mark, code in zip("\\|^&~", "EFSTR", strict=True)}
_GRANTED = {"NW": {"OK", "NW", "OR", "SC", "NA"}, "CA": {"CR", "OC", "CA"}}
_DENIED = {"NW": {"UA", "DE", "UC", "OC", "CR", "CA", "OD", "DR"}, "CA": {"UC", "UA", "DE"}}
"""By what we asked, the replies in ORC-1 (table 0119) that grant and deny it."""
_PASSING_ERRORS = {"206", "207"}
"""In table 0357: a locked record, and an internal error."""


class Hl7Output(Output):
    provider: Text
    """The identifier of the pathologist under whose standing order the stains are made."""
    sending_application: Name = Field(default="PATHTOOL", min_length=1)
    sending_facility: Name = ""
    receiving_application: Name = ""
    receiving_facility: Name = ""
    patient_authority: Name = ""
    processing_id: Literal["P", "T", "D"] = "P"

    def compose(self, draft: Draft) -> bytes:
        order, finding, who = draft.order, draft.order.finding, draft.order.finding.identity
        at = datetime.fromtimestamp(draft.at, UTC).strftime("%Y%m%d%H%M%S%z")
        placer, block = (order.id, self.sending_application), self.block_of(who)
        route = self.sending_application, self.sending_facility, self.receiving_application, self.receiving_facility
        header = {7: at, 9: ("OML", "O21", "OML_O21"), 10: draft.id, 11: self.processing_id, 12: "2.5.1"}
        # PID-5 is required. Without a name, it says only that the name is unspecified.
        name = (who.family_name, who.given_name) if who.family_name else ("",) * 6 + ("U",)
        observations = (
            ("ST", "LEVEL", "Level that holds the focus", who.level),
            ("ST", "SLIDE", "H&E slide", who.slide),
            ("NM", "SCORE", "Model score", f"{finding.score:.4f}"),
            ("NM", "THRESHOLD", "Model threshold", f"{finding.threshold:.4f}"),
            ("ST", "MODEL", "Model SHA-256", finding.model_sha256),
        )
        control = {1: "CA" if draft.cancel else "NW", 2: placer, 4: who.case, 9: at, 12: self.provider}
        service = (order.panel, draft.panel_name, draft.coding_system or "L")
        segments = [
            _segment("MSH|^~\\&", dict(enumerate(route, 3)) | header | {18: "UNICODE UTF-8"}, first=3),
            _segment("PID", {1: "1", 3: (who.patient, "", "", self.patient_authority, "MR"), 5: name}),
            _segment("PV1", {1: "1", 2: "U"}),
            _segment("ORC", control | {11: ("", order.released_by or "")}),
            _segment("OBR", {1: "1", 2: placer, 4: service, 11: "A", 16: self.provider}),
            _segment("NTE", {1: "1", 3: f"Requested by pathtool for a focus at level {who.level} of block {block}."}),
            *(
                _segment("OBX", {1: str(number), 2: kind, 3: (code, text, "L"), 5: value, 11: "F"})
                for number, (kind, code, text, value) in enumerate(observations, 1)
            ),
            _segment("SPM", {1: "1", 2: block, 3: who.case, 4: ("TISS", "Tissue", "HL70487")}),
            _segment("SAC", {2: who.case, 3: block}),
        ]
        return "".join(segments).encode()


def _segment(name: str, fields: Mapping[int, Sequence[str]], first: int = 1) -> str:
    values = (fields.get(number, "") for number in range(first, max(fields) + 1))
    texts = ("^".join(map(escape, (value,) if isinstance(value, str) else value)).rstrip("^") for value in values)
    return "|".join((name, *texts)) + "\r"


def escape(text: str) -> str:
    """Control characters would end a segment or a frame, so they become spaces."""
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text).translate(_ESCAPES)


def read_acknowledgement(body: bytes, message: Message) -> tuple[Reply, bool]:
    """And whether it is the receiver's last word. A commit acknowledgement (CA) is only a receipt: `sent`."""
    try:
        reply = hl7.parse(re.sub(r"[\r\n]+", "\r", body.decode(errors="replace")))
        code, echoed = reply["MSA.F1"], reply["MSA.F2"]
    except (hl7.HL7Exception, LookupError, AssertionError, ValueError):
        return Reply("unknown", "the reply is not an HL7 acknowledgement.", body), False
    if echoed != message.id:
        return Reply("unknown", "the reply acknowledges another message.", body), False
    said = " ".join(str(segment) for segment in reply if str(segment(0)) in ("MSA", "ERR", "ORC"))[:500]
    # Version 2.5 has the code in ERR-3, and earlier ones in ERR-1 or MSA-6.
    causes = {*_parts(reply, "ERR", 3), *_parts(reply, "ERR", 1, 4), *_parts(reply, "MSA", 6)} - {""}
    if code in ("AR", "CE", "CR") and causes and causes <= _PASSING_ERRORS:
        return Reply("not_delivered", f"the receiver has a fault of its own: {said}", body), True
    if code in ("AE", "AR", "CE", "CR"):
        return Reply("refused", said, body), True
    if code == "AA":
        return _read_acceptance(reply, message, said, body), True
    if code == "CA":
        return Reply("sent", "the receiver gave a receipt, and no acceptance.", body), False
    return Reply("unknown", "the reply's code is unknown.", body), False


def _read_acceptance(reply: hl7.Message, message: Message, said: str, body: bytes) -> Reply:
    """AA says that the message was processed. What became of the order is said below it."""
    asked, controls = "CA" if message.cancel else "NW", set(_parts(reply, "ORC", 1)) - {""}
    notes = list(zip(_parts(reply, "ERR", 3), _parts(reply, "ERR", 4), strict=True))
    failed = any(severity not in ("W", "I") and (severity or cause != "0") for cause, severity in notes)
    if set(_parts(reply, "ORC", 2)) - {"", message.order_id}:
        return Reply("unknown", f"the reply is about another order: {said}", body)
    if controls & _DENIED[asked] or (failed and not controls & _GRANTED[asked]):
        return Reply("refused", said, body)
    stopped = asked == "NW" and {"CA", "DC", "ER"} & set(_parts(reply, "ORC", 5))
    if failed or stopped or controls - _GRANTED[asked]:
        # A cancellation that was heard is not repeated. Either way, a person must look.
        return Reply("sent" if message.cancel else "unknown", f"the reply does not say that it was done: {said}", body)
    return Reply("accepted", said if notes else "", body)


def _parts(reply: hl7.Message, name: str, field: int, component: int = 1) -> list[str]:
    """One component of each segment of that name, or "" where it has none."""
    found = []
    for number in range(1, 1 + sum(str(segment(0)) == name for segment in reply)):
        try:
            found.append(str(reply.extract_field(name, number, field, 1, component, 1)).strip())
        except LookupError:
            found.append("")
    return found
