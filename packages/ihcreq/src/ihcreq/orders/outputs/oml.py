"""HL7 v2.5.1: the OML^O21 that places or cancels an order, and the acknowledgement of it."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

import hl7
from pydantic import Field

from ihcreq.orders.outputs.interface import Output
from ihcreq.orders.policy import Text
from ihcreq.orders.records import Draft, Reply

Name = Annotated[str, Field(max_length=20)]
_ESCAPES = {ord(mark): f"\\{code}\\" for mark, code in zip("\\|^&~", "EFSTR", strict=True)}
_REFUSING_CONTROLS = {"UA", "UC"}


class Hl7Output(Output):
    provider: Text
    """The identifier of the pathologist under whose standing order the stains are made."""
    sending_application: Name = "PATHTOOL"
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


def read_acknowledgement(body: bytes, message_id: str) -> Reply:
    """A commit acknowledgement (CA) is only a receipt: `sent`."""
    try:
        reply = hl7.parse(re.sub(r"[\r\n]+", "\r", body.decode(errors="replace")))
        code, echoed = reply["MSA.F1"], reply["MSA.F2"]
        controls = {str(segment(1)) for segment in reply if str(segment(0)) == "ORC"}
        errors = [str(segment) for segment in reply if str(segment(0)) in ("MSA", "ERR")]
    except (hl7.HL7Exception, LookupError, AssertionError, ValueError):
        return Reply("unknown", "the reply is not an HL7 acknowledgement.", body)
    if echoed != message_id:
        return Reply("unknown", "the reply acknowledges another message.", body)
    if code in ("AE", "AR", "CE", "CR") or controls & _REFUSING_CONTROLS:
        said = " ".join([*errors, *(f"ORC|{control}" for control in controls & _REFUSING_CONTROLS)])
        return Reply("refused", said[:500], body)
    if code == "CA":
        return Reply("sent", "the receiver gave a receipt, and no acceptance.", body)
    return Reply("accepted", "", body) if code == "AA" else Reply("unknown", "the reply's code is unknown.", body)
