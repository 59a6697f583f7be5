"""FHIR R4: a ServiceRequest, created conditionally, and revoked by a versioned update of its status."""

import json
from http.client import HTTPException
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlencode

from pydantic import Field, HttpUrl, model_validator

from ihcreq.orders.outputs.interface import Output, Place, one_line, secret
from ihcreq.orders.outputs.rest import Answer, NotSent, Resource, exchange
from ihcreq.orders.outputs.tls import Certificates
from ihcreq.orders.policy import Text
from ihcreq.orders.records import Draft, Message, Reply, iso_time

System = Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*:[^\s|,$\\]+$")]
_MEDIA_TYPE = "application/fhir+json"
_TURNED_AWAY = (301, 307, 308, 401, 403, 404, 405, 407, 408, 429)
"""These say nothing of the order, and the server has not acted on it."""
_WITHDRAWN = ("revoked", "entered-in-error")
_UPDATE_TRIES = 3


class Fhir(Output, Certificates):
    kind: Literal["fhir"] = "fhir"
    url: HttpUrl
    provider: Text
    patient_system: System
    block_system: System = "urn:pathtool:block"
    order_system: System = "urn:pathtool:order"
    find_patient: bool = False
    """Refer to the server's own Patient, and not only to its identifier."""
    token_env: Text | None = None
    token_file: Place | None = None
    """Read for each request, so that another program can renew the token."""
    timeout_seconds: float = Field(default=30, gt=0, le=600)

    @model_validator(mode="after")
    def _keeps_secrets(self) -> Self:
        url = self.url
        if url.username or url.password or url.query or url.fragment:
            raise ValueError("the url must be the server's base alone. Name a token's variable in token_env")
        if self.token_env and self.token_file:
            raise ValueError("give token_env or token_file, not both")
        exposed = (self.token_env or self.token_file) and url.host not in ("localhost", "127.0.0.1", "[::1]")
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
        request = json.loads(message.body)
        try:
            return self._revoke(request) if message.cancel else self._create(request)
        except NotSent as error:
            return Reply("not_delivered", str(error))
        except (OSError, HTTPException, UnicodeError) as error:
            return Reply("unknown", f"no reply ({error}).")

    def _create(self, request: Resource) -> Reply:
        if self.find_patient:
            if len(patients := self._search("Patient", request["subject"]["identifier"])) != 1:
                return Reply("refused", f"the server has {len(patients)} patients with that identifier, not one.")
            request["subject"]["reference"] = patients[0]
        condition = urlencode({"identifier": _token(request["identifier"][0])}, safe=":/|")
        answer = self._ask("POST", "ServiceRequest", request, {"If-None-Exist": condition})
        if answer.status in (200, 201) and (stored := answer.resource("ServiceRequest")):
            # A conditional create returns the request that the server already had, in whatever state.
            status = stored.get("status")
            if status in _WITHDRAWN:
                return Reply("refused", f"the server has it as {status}.", answer.body)
            if _patient(stored) not in (None, _patient(request)):
                return Reply("refused", "the server has an order of this number for another patient.", answer.body)
            if status not in ("active", "completed"):
                return Reply("sent", f"the server has it as {status}, not as active.", answer.body)
            return Reply("accepted", "", answer.body)
        if answer.status == 412:
            return Reply("unknown", "the server already has several orders of this number.", answer.body)
        found = answer.status in (200, 204) and answer.is_silent and "Location" in answer.headers
        return Reply("accepted", "", answer.body) if found or answer.status == 201 else _failure(answer)

    def _revoke(self, request: Resource) -> Reply:
        if len(places := self._search("ServiceRequest", request["identifier"][0])) != 1:
            return Reply("sent", f"the server has {len(places)} orders of this number, so none was changed.")
        for _ in range(_UPDATE_TRIES):
            read, stored = self._read(places[0], "ServiceRequest")
            if stored.get("status") in _WITHDRAWN:
                return Reply("accepted", "", read.body)
            if stored.get("status") == "completed":
                return Reply("refused", "the laboratory has already completed it, and it is left so.", read.body)
            meta = stored.get("meta")
            version = meta.get("versionId") if isinstance(meta, dict) else None
            tag = f'W/"{version}"' if version else read.headers.get("ETag")
            answer = self._ask("PUT", places[0], stored | {"status": "revoked"}, {"If-Match": tag} if tag else {})
            if answer.status in (409, 412):
                continue
            if answer.status in (200, 204) and answer.is_silent:
                return Reply("accepted", "", answer.body)
            if answer.status == 200 and (now := answer.resource("ServiceRequest")):
                if now.get("status") in _WITHDRAWN:
                    return Reply("accepted", "", answer.body)
                return Reply("refused", f"the server still has it as {now.get('status')}.", answer.body)
            return _failure(answer)
        return Reply("not_delivered", "the order changed each time that it was read.")

    def _search(self, kind: str, identifier: Resource) -> list[str]:
        """The addresses of the resources that carry it. A server may ignore the parameter, so each is checked."""
        _, bundle = self._read(f"{kind}?{urlencode({'identifier': _token(identifier)})}", "Bundle")
        try:
            return [
                f"{kind}/{quote(found['id'], safe='')}"
                for found in (entry.get("resource", {}) for entry in bundle.get("entry", ()))
                if found.get("resourceType") == kind
                and any(identifier.items() <= one.items() for one in found.get("identifier", ()))
            ]
        except (AttributeError, LookupError, TypeError) as error:
            raise NotSent(f"the server's search for a {kind} gave no proper Bundle.") from error

    def _read(self, place: str, kind: str) -> tuple[Answer, Resource]:
        """A read changes nothing, so its failure leaves no doubt."""
        try:
            answer = self._ask("GET", place, None, {"Cache-Control": "no-cache"})
        except (OSError, HTTPException, UnicodeError) as error:
            raise NotSent(f"no reply to a read ({error}).") from error
        if answer.status != 200 or not (found := answer.resource(kind)):
            raise NotSent(f"a read gave no {kind}: {answer.said} Check the url, and that the token may read.")
        return answer, found

    def _ask(self, method: str, place: str, resource: Resource | None, headers: dict[str, str]) -> Answer:
        headers = headers | {"Accept": _MEDIA_TYPE}
        if resource:
            headers |= {"Content-Type": _MEDIA_TYPE, "Prefer": "return=representation"}
        try:
            if self.token_file:
                token = one_line(self.token_file.read_text("utf-8-sig"), str(self.token_file))
                headers["Authorization"] = f"Bearer {token}"
            elif self.token_env:
                headers["Authorization"] = f"Bearer {secret(self.token_env)}"
            tls = self.context() if self.url.scheme == "https" else None
        except (OSError, UnicodeError) as error:
            raise NotSent(f"no connection ({error}).") from error
        return exchange(method, f"{self.address}/{place}", resource, headers, tls, self.timeout_seconds)


def _token(identifier: Resource) -> str:
    value = identifier["value"].translate({ord(mark): f"\\{mark}" for mark in "\\|,$"})
    return f"{identifier['system']}|{value}"


def _patient(request: Resource) -> object:
    try:
        return request["subject"]["identifier"]["value"]
    except (LookupError, TypeError):
        return None


def _failure(answer: Answer) -> Reply:
    if answer.status == 202:
        return Reply("sent", "the server gave a receipt, and no acceptance.", answer.body)
    if answer.status in _TURNED_AWAY:
        return Reply("not_delivered", f"{answer.said} Check the url and the token.", answer.body)
    if 400 <= answer.status < 500:
        issues = json.dumps((answer.resource("OperationOutcome") or {}).get("issue", ""))
        return Reply("refused", f"{answer.said} {issues}"[:500], answer.body)
    # A gateway's error or a login page does not show what the server behind it did.
    return Reply("unknown", f"{answer.said} That is neither an acceptance nor a refusal.", answer.body)
