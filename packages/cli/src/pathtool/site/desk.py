"""What a person does to a site's orders, by command or on the review page. It needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ihcreq import IhcreqError
from ihcreq.orders.book import OrderBook
from ihcreq.orders.dispatch import dispatch
from ihcreq.orders.intake import Intake
from ihcreq.orders.ledger import Ledger
from ihcreq.orders.records import Order, iso_time
from pathtool.errors import PathtoolError
from pathtool.site.export import ExportFile
from pathtool.site.settings import Site, read_site


@contextmanager
def open_book(site: Site) -> Iterator[OrderBook]:
    if any(site.results.glob("*/result.json")) and not (site.ledger.is_file() and site.ledger.stat().st_size):
        raise PathtoolError(
            f"{site.ledger}: is missing, yet {site.results} holds results. Without it a block could be ordered twice. "
            "Restore it; or, to start afresh, give results an empty folder."
        )
    try:
        with Ledger(site.ledger) as ledger:
            yield OrderBook(ledger, site, site.output)
    except IhcreqError as error:
        raise PathtoolError(str(error)) from error


class OrderDesk:
    """Each call reads the settings and the ledger afresh, so any thread may make it. A refusal is `PathtoolError`."""

    def __init__(self, site_toml: Path) -> None:
        self._path = Path(site_toml).absolute()
        self.results: Path = read_site(self._path).results

    def orders(self) -> list[dict[str, Any]]:
        with self._book() as book:
            return [_shown(book, order) for order in book.orders()]

    def release(self, id: str, by: str) -> dict[str, Any]:
        """Release an order and try to send it. If the receiver is away it stays queued, for the watcher."""
        with self._order(id) as (book, export):
            book.release(id, by, export.objection)
            return _sent(book, export, id)

    def cancel(self, id: str, by: str, reason: str) -> dict[str, Any]:
        with self._order(id) as (book, export):
            book.cancel(id, by, reason)
            return _sent(book, export, id)

    def resolve(self, id: str, by: str, arrived: bool) -> dict[str, Any]:
        with self._order(id) as (book, export):
            book.resolve(id, by, arrived)
            return _sent(book, export, id)

    def stop(self, by: str, reason: str) -> None:
        with self._book() as book:
            book.stop(by, reason)

    def resume(self, by: str) -> None:
        with self._book() as book:
            book.resume(by)

    def retry(self) -> int:
        """Give failed slides another turn, and count them."""
        with self._book() as book:
            intake = Intake(book.ledger)
            failed = [scan for scan in intake.unfinished() if scan.state == "failed"]
            return sum(intake.close(scan, "waiting", "it is to be tried again.") for scan in failed)

    def trail(self, id: str | None = None) -> list[dict[str, Any]]:
        with self._book() as book:
            events = book.ledger.trail(book.order(id).id if id else None)
        return [event | {"at": iso_time(event["at"])} for event in events]

    @contextmanager
    def _book(self) -> Iterator[OrderBook]:
        with open_book(read_site(self._path)) as book:
            yield book

    @contextmanager
    def _order(self, id: str) -> Iterator[tuple[OrderBook, ExportFile]]:
        site = read_site(self._path)
        with open_book(site) as book:
            export = ExportFile(site.export, site.scope)
            export.objection(book.order(id).finding.identity)  # Reads it now, and not while the ledger is locked.
            yield book, export


def _sent(book: OrderBook, export: ExportFile, id: str) -> dict[str, Any]:
    problems = dispatch(book, export.objection, lambda order: order.id == id.upper(), wait_s=2)
    if refusal := next((problem for problem in problems if problem.refused), None):
        raise PathtoolError(refusal.text)
    return _shown(book, book.order(id))


def _shown(book: OrderBook, order: Order) -> dict[str, Any]:
    finding = order.finding
    return {
        "id": order.id,
        "state": str(order.state),
        "reason": order.reason,
        "panel": order.panel,
        **{key: value for key, value in asdict(finding.identity).items() if not key.endswith("_name")},
        "score": finding.score,
        "threshold": finding.threshold,
        "model_sha256": finding.model_sha256,
        "result": finding.result,
        "created_at": iso_time(order.created_at),
        "released_by": order.released_by,
        "releasable": book.why_not_release(order) is None,
        "cancellable": book.why_not_cancel(order) is None,
    }
