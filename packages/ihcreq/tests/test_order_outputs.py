"""Messages, and transports against receivers on loopback that misbehave."""

import csv
import json
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import hl7
import pytest
import trustme
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from hl7apy.v2_5_1 import SEGMENTS
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from ihcreq.orders import AnyOutput
from ihcreq.orders.outputs.fhir import Fhir
from ihcreq.orders.outputs.files import FileDrop, Worklist
from ihcreq.orders.outputs.mllp import Mllp
from ihcreq.orders.records import Draft, Finding, Identity, Message, Order, State

WHO = Identity("S1", "P1", "C1", "A1", "2", "H&E")


def message(output, who=WHO, cancel=False, by=None):
    order = Order("PT1", "PIN4", Finding(who, 0.9, 0.5, "ab" * 32, 0), State.QUEUED, "", 0, by)
    return Message("M1", "PT1", cancel, output.compose(Draft("M1", order, "CK5 & p63", "", 0, cancel)), output.address)


def mllp(port=1, **more):
    return Mllp(**{"host": "127.0.0.1", "port": port, "provider": "DR", "timeout_seconds": 20} | more)


def fhir(port, scheme="http", **more):
    return Fhir(url=f"{scheme}://127.0.0.1:{port}/r4/", provider="DR", patient_system="urn:lab:patient", **more)


@contextmanager
def receiver(*pieces, tls=None):
    """Reads one request and writes `pieces`. None is silence until the sender gives up."""
    got = bytearray()

    def serve():
        with suppress(OSError), server.accept()[0] as raw, tls.wrap_socket(raw, True) if tls else raw as line:
            while not got.endswith((b"\x1c\r", b"}]}")) and (piece := line.recv(65536)):
                got.extend(piece)
            for piece in pieces:
                line.sendall(piece) if piece else line.recv(1)
                time.sleep(0.001)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)
        (thread := threading.Thread(target=serve)).start()
        yield server.getsockname()[1], got
        thread.join()


@pytest.fixture
def closed_port():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield ours.getsockname()[1]


def ack(code, echo="M1", more=""):
    return f"\x0bMSH|^~\\&|LIS||||2027||ACK|9|P|2.5.1\rMSA|{code}|{echo}\r{more}\x1c\r".encode()


@pytest.mark.parametrize("cancel", [False, True])
@pytest.mark.parametrize("text", ["x", "O'Néil|^~\\& 李", "9" * 60])
def test_messages_pass_strict_validation(text, cancel):
    who = Identity(text, text, text, "A1", text, "H&E", *([text[:50], text[:30]] if text != "x" else []))
    body = message(mllp(patient_authority="LAB"), who, cancel, "Ann" if cancel else None).body.decode()
    parsed = parse_message(body, validation_level=VALIDATION_LEVEL.STRICT)
    assert (parsed.validate(), parsed.name, parsed.to_er7() + "\r") == (True, "OML_O21", body)
    assert hl7.parse(body)["ORC.F1"] == ("CA" if cancel else "NW")


@given(st.text(st.sampled_from("|^~\\&\r\n\x0b\x1cEFa é"), min_size=1))
def test_text_stays_text(text):
    body = message(mllp(), replace(WHO, patient=text, level=text, case=text), by=text).body.decode()
    parsed = hl7.parse(body)
    assert [str(segment(0)) for segment in parsed] == [line[:3] for line in message(mllp()).body.decode().split("\r")][
        :-1
    ]
    assert parsed["PID.F3.R1.C1"] == parsed["OBX.F5"] == text.translate(dict.fromkeys(b"\r\n\x0b\x1c", " "))


@pytest.mark.parametrize(
    ("pieces", "outcome"),
    [
        ([ack("AA")], "accepted"),
        ([bytes([byte]) for byte in ack("AA")], "accepted"),
        ([ack("CA"), ack("AA")], "accepted"),
        ([ack("AA", "earlier") + ack("AA")], "accepted"),
        ([ack("AE", more="ERR|||207|E\r")], "refused"),
        ([ack("AR")], "refused"),
        ([ack("CR")], "refused"),
        ([ack("CA"), ack("AE")], "refused"),
        ([ack("AA", more="PID|1\rORC|UA|PT1\r")], "refused"),
        *(([ack("AA", more=f"ORC|{control}|PT1\r")], "refused") for control in ("DE", "OC", "UC")),
        ([ack("AA", more="ORC|OK|PT1^PATHTOOL\r")], "accepted"),
        ([ack("AA", more="ORC|OK|PT2\r")], "unknown"),
        ([ack("AA", more="ORC|OH|PT1\r")], "unknown"),
        ([ack("AA", more="ORC|OK|PT1|||CA\r")], "unknown"),
        ([ack("AA", more="ERR|||204^Unknown key^HL70357|E\r")], "refused"),
        ([ack("AA", more="ERR|PID^1^3^204\r")], "refused"),
        ([ack("AA", more="ERR|||204|E\rORC|OK|PT1\r")], "unknown"),
        ([ack("AA", more="ERR|||102|W\rERR|||0\r")], "accepted"),
        ([ack("AR", more="ERR|||207^Application internal error^HL70357|E\r")], "not_delivered"),
        ([ack("AR", more="ERR|^^^207&Internal&HL70357\r")], "not_delivered"),
        ([ack("AR", more="ERR|||207|E\rERR|||203|E\r")], "refused"),
        ([ack("CA")], "sent"),
        ([ack("CA"), None], "sent"),
        ([ack("AA", "another")], "unknown"),
        ([ack("ZZ")], "unknown"),
        ([ack("AA")[:-2]], "unknown"),
        ([ack("AA")[:20], None], "unknown"),
        *(([b"\x0b" + junk + b"\x1c\r"], "unknown") for junk in (b"", b"\xff", b"MSH", b"MSH|^~\\&|\rMSA")),
        ([b"x" * (2 << 20)], "unknown"),
        ([], "unknown"),
        ([None], "unknown"),
    ],
)
def test_mllp_replies(pieces, outcome):
    with receiver(*pieces) as (port, got):
        output = mllp(port, timeout_seconds=0.4 if None in pieces else 20)
        assert output.send(message(output)).outcome == outcome
    assert got == b"\x0b" + message(output).body + b"\x1c\r"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        *((ack("AA", more=f"ORC|{control}|PT1\r"), "accepted") for control in ("CR", "OC")),
        *((ack("AA", more=f"ORC|{control}|PT1\r"), "refused") for control in ("UC", "DE")),
        (ack("AA", more="ORC|OK|PT1\r"), "sent"),
        (ack("CA"), "sent"),
    ],
)
def test_mllp_replies_to_a_cancellation(reply, outcome):
    with receiver(reply) as (port, _):
        assert mllp(port).send(message(mllp(port), cancel=True)).outcome == outcome


def test_no_field_that_the_standard_requires_is_empty():
    for segment in message(mllp()).body.decode().replace("MSH|", "MSH|1|").split("\r")[:-1]:
        name, *fields = segment.split("|")
        required = [number for number, (_, _, (least, _), _) in enumerate(SEGMENTS[name][1]) if least]
        assert all(fields[number].strip("^") for number in required)
    with pytest.raises(ValidationError, match="sending_application"):
        mllp(sending_application="")


def http(status, body="", headers=""):
    return f"HTTP/1.1 {status} X\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


@pytest.mark.parametrize(
    ("pieces", "outcome"),
    [
        ([http(201)[:9], http(201)[9:]], "accepted"),
        ([http(200, '{"resourceType": "ServiceRequest", "status": "active"}')], "accepted"),
        ([http(200, '{"resourceType": "ServiceRequest", "status": "revoked"}')], "refused"),
        ([http(422, '{"resourceType": "OperationOutcome"}')], "refused"),
        ([http(202)], "sent"),
        ([http(401)], "not_delivered"),
        ([http(307, headers="Location: /elsewhere\r\n")], "not_delivered"),
        ([http(200, "<html>Sign in</html>")], "unknown"),
        ([http(504, "[1]")], "unknown"),
        ([], "unknown"),
        ([None], "unknown"),
    ],
)
def test_fhir_replies(pieces, outcome, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "made-up")
    with receiver(*pieces) as (port, got):
        output = fhir(port, token_env="LAB_TOKEN", timeout_seconds=0.4 if None in pieces else 20)
        assert output.send(message(output)).outcome == outcome
    head, body = got.decode().split("\r\n\r\n")
    assert head.startswith("POST /r4/ServiceRequest ")
    assert {"If-None-Exist: identifier=urn:pathtool:order|PT1", "Authorization: Bearer made-up"} < {*head.split("\r\n")}
    assert (json.loads(body)["intent"], "made-up" in body + output.model_dump_json()) == ("reflex-order", False)


def test_the_timeout_bounds_a_reply_that_drips():
    with receiver(http(200, "x" * 5000)[:-5000], *[b"x"] * 5000) as (port, _):
        output = fhir(port, timeout_seconds=0.3)
        assert "timed out" in output.send(message(output)).detail


@contextmanager
def fhir_server(*answers):
    """Gives each request the next status and body, and yields what it was asked."""
    asked, pending = [], iter(answers)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            asked.append((self.command, self.path, self.headers, body))
            self.wfile.write(http(*next(pending)))

        do_GET = do_POST = do_PUT = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port, asked
        finally:
            server.shutdown()


def bundle(kind, system, *values):
    found = [{"resourceType": kind, "id": "7", "identifier": [{"system": system, "value": value}]} for value in values]
    return 200, json.dumps({"resourceType": "Bundle", "entry": [{"resource": one} for one in found]})


def stored(status, version=1):
    return (
        200,
        f'{{"resourceType": "ServiceRequest", "meta": {{"versionId": "{version}"}}, "status": "{status}", "x": 1.50}}',
    )


FOUND = bundle("ServiceRequest", "urn:pathtool:order", "PT1", "another")


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [
        ([FOUND, stored("active"), stored("revoked", 2)], "accepted"),
        ([FOUND, stored("active"), (412, ""), stored("on-hold", 2), (200, "")], "accepted"),
        ([FOUND, stored("active"), (412, ""), stored("completed", 2)], "refused"),
        ([FOUND, stored("active"), stored("active")], "refused"),
        ([FOUND, stored("revoked")], "accepted"),
        ([bundle("ServiceRequest", "urn:pathtool:order", "another")], "sent"),
        ([FOUND, (503, "")], "not_delivered"),
        ([FOUND, stored("active"), (504, "")], "unknown"),
    ],
)
def test_a_fhir_cancellation_changes_only_the_status_of_the_version_that_it_read(answers, outcome):
    with fhir_server(*answers) as (port, asked):
        assert fhir(port).send(message(fhir(port), cancel=True)).outcome == outcome
    assert len(asked) == len(answers)
    for (_, read), (method, path, headers, body) in zip(answers, asked[1:], strict=False):
        if method == "PUT":
            version, status = json.loads(read)["meta"]["versionId"], json.loads(read)["status"]
            assert (path, headers["If-Match"]) == ("/r4/ServiceRequest/7", f'W/"{version}"')
            assert body == read.replace(status, "revoked")


def test_an_order_refers_to_the_servers_patient_with_the_token_of_the_moment(tmp_path):
    patients = [bundle("Patient", "urn:lab:patient", *values) for values in (["P2"], ["P1"])]
    with fhir_server(*patients, (201, "")) as (port, asked):
        output, outcomes = fhir(port, find_patient=True, token_file=tmp_path / "token"), []
        for token in ("old", "new"):
            output.token_file.write_text(f"{token}\n")
            outcomes.append(output.send(message(output)).outcome)
    assert (outcomes, json.loads(asked[-1][3])["subject"]["reference"]) == (["refused", "accepted"], "Patient/7")
    assert [headers["Authorization"] for _, _, headers, _ in asked] == ["Bearer old", "Bearer new", "Bearer new"]


class Pager(Worklist):
    kind: str


def test_another_package_can_add_an_output(tmp_path, monkeypatch):
    (info := tmp_path / "pager-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: pager\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[ihcreq.outputs]\npager = {__name__}:Pager\nwrong = json:loads\n")
    monkeypatch.syspath_prepend(tmp_path)
    read = TypeAdapter(AnyOutput).validate_python
    assert read({"kind": "pager", "file": "w"}, context=tmp_path) == Pager(kind="pager", file=tmp_path / "w")
    for kind, said in (("wrong", "not a subclass"), ("fax", "worklist, pager")):
        with pytest.raises(ValidationError, match=said):
            read({"kind": kind})


def test_what_cannot_have_arrived_is_not_in_doubt(closed_port, tmp_path):
    gone = tmp_path / "unmounted"
    for output in (
        mllp(closed_port),
        fhir(closed_port),
        FileDrop(folder=gone, provider="DR"),
        Worklist(file=gone / "w"),
    ):
        assert output.send(message(output)).outcome == "not_delivered"
    output = fhir(closed_port, token_env="NOT_SET_ANYWHERE")
    assert ("NOT_SET_ANYWHERE" in output.send(message(output)).detail, gone.exists()) == (True, False)


@pytest.mark.parametrize(("name", "outcome"), [("127.0.0.1", "accepted"), ("other.invalid", "not_delivered")])
@pytest.mark.parametrize("kind", ["mllp", "fhir"])
def test_tls_checks_both_ends(tmp_path, kind, name, outcome):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "ours.pem"}
    authority.cert_pem.write_to_path(files["ca_file"])
    authority.issue_cert("watcher.invalid").private_key_and_cert_chain_pem.write_to_path(files["cert_file"])
    with receiver(ack("AA") if kind == "mllp" else http(201), tls=context) as (port, got):
        output = mllp(port, tls=True, **files) if kind == "mllp" else fhir(port, "https", **files)
        assert output.send(message(output)).outcome == outcome
    assert bool(got) == (outcome == "accepted")


@pytest.mark.parametrize("given", [{"url": "http://lis.invalid", "token_env": "T"}, {"url": "https://a:b@lis.invalid"}])
def test_settings_that_would_expose_a_secret_are_refused(given):
    with pytest.raises(ValidationError, match="token"):
        Fhir(provider="DR", patient_system="urn:lab:patient", **given)


def test_a_worklist_has_a_row_for_each_order_and_no_formula(tmp_path):
    output, who = Worklist(file=tmp_path / "work.csv"), replace(WHO, patient="=1+1", case='a,"b')
    for cancel, status in ((False, "ordered"), (False, "ordered"), (True, "CANCELLED")):
        assert output.send(message(output, who, cancel)).outcome == "sent"
        rows = csv.DictReader(output.file.read_text().splitlines())
        assert [(row["status"], row["patient"], row["case"]) for row in rows] == [(status, "'=1+1", 'a,"b')]
    output.file.write_text("someone,else\n")
    assert (output.send(message(output)).outcome, output.file.read_text()) == ("not_delivered", "someone,else\n")
