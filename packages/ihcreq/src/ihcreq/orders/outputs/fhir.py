"""FHIR R4: a ServiceRequest, created conditionally and revoked by its identifier."""

import json
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Annotated, Literal, Self
from urllib.parse import urlencode

from pydantic import Field, HttpUrl, model_validator

from ihcreq.orders.outputs.interface import MAX_REPLY_BYTES, Output, secret
from ihcreq.orders.outputs.tls import Certificates
from ihcreq.orders.policy import Text
from ihcreq.orders.records import Draft, Message, Reply, iso_time

System = Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*:[^\s|,$\\]+$")]
_MEDIA_TYPE = "application/fhir+json"
_TURNED_AWAY = (401, 403, 404, 405, 407, 408, 429)
"""These say nothing of the order, and the server has not acted on it."""


class Fhir(Output, Certificates):
    kind: Literal["fhir"] = "fhir"
    url: HttpUrl
    provider: Text
    patient_system: System
    block_system: System = "urn:pathtool:block"
    order_system: System = "urn:pathtool:order"
    token_env: Text | None = None
    timeout_seconds: float = Field(default=30, gt=0, le=600)

    @model_validator(mode="after")
    def _keeps_secrets(self) -> Self:
        url = self.url
        if url.username or url.password or url.query or url.fragment:
            raise ValueError("the url must be the server's base alone. Name a token's variable in token_env")
        exposed = self.token_env and url.host not in ("localhost", "127.0.0.1", "[::1]")
        if url.scheme == "http" and (exposed or self.has_certificates):
            raise ValueError("a token or a certificate needs an https url")
        return self

    @property
    def address(self) -> str:
        return str(self.url).rstrip("/")

    def compose(self, draft: Draft) -> bytes:
        order, finding, who = draft.order, draft.order.finding, draft.order.finding.identity
        coding = {"code": order.panel, "display": draft.panel_name}
        note = (
            f"Requested by pathtool for a focus on slide {who.slide}: score {finding.score:.4f}, "
            f"threshold {finding.threshold:.4f}, model {finding.model_sha256}."
        )
        request = {
            "resourceType": "ServiceRequest",
            "identifier": [{"system": self.order_system, "value": order.id}],
            "requisition": {"value": who.case},
            "status": "revoked" if draft.cancel else "active",
            "intent": "reflex-order",
            "category": [{"coding": [{"system": "http://snomed.info/sct", "code": "117617002"}]}],
            "code": {"coding": [coding | ({"system": draft.coding_system} if draft.coding_system else {})]},
            "orderDetail": [{"text": f"Level {who.level}"}],
            "subject": {"type": "Patient", "identifier": {"system": self.patient_system, "value": who.patient}},
            "specimen": [
                {"type": "Specimen", "identifier": {"system": self.block_system, "value": self.block_of(who)}}
            ],
            "requester": {"type": "Practitioner", "identifier": {"value": self.provider}},
            "authoredOn": iso_time(draft.at),
            "note": [{"text": note + (f" Released by {order.released_by}." if order.released_by else "")}],
        }
        return json.dumps(request, ensure_ascii=False).encode()

    def send(self, message: Message) -> Reply:
        """By http.client, which follows no redirect or proxy, and tells a failure to connect from a lost reply."""
        identifier = json.loads(message.body)["identifier"][0]
        search = urlencode({"identifier": f"{identifier['system']}|{identifier['value']}"}, safe=":/|")
        path = f"{(self.url.path or '').rstrip('/')}/ServiceRequest"
        headers = {"Content-Type": _MEDIA_TYPE, "Accept": _MEDIA_TYPE, "Prefer": "return=representation"}
        try:
            if self.token_env:
                headers["Authorization"] = f"Bearer {secret(self.token_env)}"
            line = self._connect()
        except (OSError, UnicodeError) as error:
            return Reply("not_delivered", f"no connection ({error}).")
        with closing(line):
            try:
                if message.cancel:
                    line.request("PUT", f"{path}?{search.replace('|', '%7C')}", message.body, headers)
                else:
                    line.request("POST", path, message.body, headers | {"If-None-Exist": search})
                with line.getresponse() as response:
                    return _read(response, message.cancel)
            except (OSError, HTTPException, UnicodeError) as error:
                return Reply("unknown", f"no reply ({error}).")

    def _connect(self) -> HTTPConnection:
        host, port, timeout = (self.url.host or "").strip("[]"), self.url.port, self.timeout_seconds
        line = (
            HTTPSConnection(host, port, timeout=timeout, context=self.context())
            if self.url.scheme == "https"
            else HTTPConnection(host, port, timeout=timeout)
        )
        line.connect()
        return line


def _read(response: HTTPResponse, cancel: bool) -> Reply:
    status, body = response.status, response.read(MAX_REPLY_BYTES)
    said, resource = f"HTTP {status} {response.reason}.", {}
    with suppress(ValueError, TypeError, RecursionError):
        resource = {**json.loads(body)}
    if status in (200, 201) and resource.get("resourceType") == "ServiceRequest":
        # A conditional create returns the request that the server already had, in whatever state.
        if (resource.get("status") in ("revoked", "entered-in-error")) != cancel:
            return Reply("refused", f"the server has it as {resource.get('status')}.", body)
        return Reply("accepted", "", body)
    if status == 201 or (status in (200, 204) and not body and (cancel or response.getheader("Location"))):
        return Reply("accepted", "", body)
    if status == 202:
        return Reply("sent", "the server gave a receipt, and no acceptance.", body)
    if status in _TURNED_AWAY or status in (301, 307, 308):
        return Reply("not_delivered", f"{said} Check the url and the token.", body)
    if 400 <= status < 500:
        return Reply("refused", f"{said} {json.dumps(resource.get('issue', ''))}"[:500], body)
    # A gateway's error or a login page does not show what the server behind it did.
    return Reply("unknown", f"{said} That is neither an acceptance nor a refusal.", body)
