"""Orders against other people's receivers. `npm install` in tests/receivers provides them."""

import json
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

from ihcreq.orders.book import OrderBook
from ihcreq.orders.dispatch import dispatch
from ihcreq.orders.ledger import Ledger
from ihcreq.orders.outputs.fhir import Fhir
from ihcreq.orders.outputs.mllp import Mllp
from ihcreq.orders.policy import Panel, Policy
from ihcreq.orders.records import Finding, Identity, Message

RECEIVERS = Path(__file__).parent / "receivers"
pytestmark = pytest.mark.skipif(
    not shutil.which("node") or not (RECEIVERS / "node_modules").is_dir(), reason="the receivers are not installed"
)


@contextmanager
def started(script):
    with subprocess.Popen(["node", RECEIVERS / script], stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield int(process.stdout.readline()), process.stdout
        finally:
            process.kill()


def order_and_cancel(ledger, output):
    """Yields the order once it is placed, and once it is cancelled."""
    book = OrderBook(ledger, Policy(mode="automatic", panel=Panel(code="PIN4")), output)
    who = Identity("S27-1-A1-2", "P|é&1", "S27-1", "A1", "2", "H&E")
    order = book.propose(Finding(who, 0.9, 0.5, "ab" * 32, time.time()), lambda _: None)
    assert (dispatch(book, lambda _: None), book.order(order.id).state) == ([], "accepted")
    yield order
    book.cancel(order.id, "Ann", "benign")
    assert (dispatch(book, lambda _: None), book.order(order.id).state) == ([], "cancelled")
    yield order


def test_an_mllp_server_takes_an_order_and_its_cancellation(tmp_path):
    with started("mllp.js") as (port, heard), Ledger(tmp_path / "l") as ledger:
        steps = order_and_cancel(ledger, Mllp(host="127.0.0.1", port=port, provider="DR"))
        for number, (order, control) in enumerate(zip(steps, ("NW", "CA"), strict=True), 1):
            assert json.loads(heard.readline()) == {
                "MSH.9.3": "OML_O21",
                "MSH.10": f"{order.id}-{number}",
                "PID.3.1": "P|é&1",
                "ORC.1": control,
                "ORC.2.1": order.id,
                "OBR.4.1": "PIN4",
                "SPM.2": "S27-1-A1",
            }


def test_a_fhir_router_takes_an_order_once_and_revokes_it(tmp_path):
    with started("fhir.js") as (port, _), Ledger(tmp_path / "l") as ledger:
        output = Fhir(url=f"http://127.0.0.1:{port}", provider="DR", patient_system="urn:lab:patient")
        for order, status in zip(order_and_cancel(ledger, output), ("active", "revoked"), strict=True):
            body = ledger.run("SELECT body FROM messages ORDER BY rowid")[0][0]
            repeat = output.send(Message("again", order.id, False, body, output.address))
            assert repeat.outcome == ("accepted" if status == "active" else "refused")
            with closing(HTTPConnection("127.0.0.1", port)) as line:
                line.request("GET", "/ServiceRequest")
                found = [entry["resource"] for entry in json.load(line.getresponse())["entry"]]
            assert [(one["status"], one["subject"]["identifier"]["value"]) for one in found] == [(status, "P|é&1")]
        invalid = Message("invalid", order.id, False, body.replace(b'"intent"', b'"wish"'), output.address)
        assert "wish" in output.send(invalid).detail  # So the validator does run.
