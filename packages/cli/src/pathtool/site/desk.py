"""What a person does to a site's orders, by command or on the review page. It needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import JsonValue

from ihcreq import IhcreqError
from ihcreq.orders import Intake, Ledger, Listings, OrderBook, iso_time
from pathtool.errors import PathtoolError
from pathtool.files import StrPath
from pathtool.records import Record
from pathtool.site.export_file import ExportFile
from pathtool.site.folder import ScannerFolder
from pathtool.site.objections import LastLook
from pathtool.site.settings import Site, read_site
from pathtool.site.shown import ShownCase, ShownOrder, ShownScan, open_cases, shown_orders, shown_scans


class ShownEvent(Record):
    number: int
    at: str
    event: str
    slide_id: int | None
    order_id: str | None
    details: dict[str, JsonValue]


@contextmanager
def open_book(site: Site) -> Iterator[OrderBook]:
    if not (site.ledger.is_file() and site.ledger.stat().st_size) and any(site.results.glob("*/result.json")):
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

    def __init__(self, site_toml: StrPath) -> None:
        self._path = Path(site_toml).absolute()
        self.results: Path = read_site(self._path).results

    def orders(self) -> list[ShownOrder]:
        with self._book() as book:
            return shown_orders(book, book.orders())

    def queue(self) -> list[ShownOrder]:
        """The orders that wait for a person or are on their way. Quick, however old the ledger is."""
        with self._book() as book:
            return shown_orders(book, book.pending())

    def order(self, id: str) -> ShownOrder:
        with self._book() as book:
            return shown_orders(book, [book.order(id)])[0]

    def scans(self) -> list[ShownScan]:
        """Every file that has come, held and failed ones too, in the order of their coming."""
        with open_book(site := read_site(self._path)) as book:
            return shown_scans(book, site)

    def cases(self) -> list[ShownCase]:
        """The open cases of which a scan has come, each with its ranked blocks."""
        with self._book() as book:
            return open_cases(book)

    def release(self, id: str, by: str, result: str | None = None) -> ShownOrder:
        """Release an order and try to send it. If the receiver is away it stays queued, for the watcher.

        With `result`, it is refused if the order no longer rests on that result folder.
        """
        with self._order(id) as (book, check):
            book.release(id, by, check, result)
            return _sent(book, check, id)

    def cancel(self, id: str, by: str, reason: str) -> ShownOrder:
        with self._order(id) as (book, check):
            book.cancel(id, by, reason)
            return _sent(book, check, id)

    def resolve(self, id: str, by: str, arrived: bool) -> ShownOrder:
        with self._order(id) as (book, check):
            book.resolve(id, by, arrived)
            return _sent(book, check, id)

    def stop(self, by: str, reason: str) -> None:
        with self._book() as book:
            book.stop(by, reason)

    def resume(self, by: str) -> None:
        with self._book() as book:
            book.resume(by)

    def retry(self) -> int:
        """Give another turn to failed slides, and to those of open cases that were not assessed. Returns how many."""
        with self._book() as book, book.ledger.transaction():
            intake, listed = Intake(book.ledger), Listings(book.ledger).listed()
            unassessed = (scan for key in listed if key for scan in intake.of_case(key) if scan.state == "not_assessed")
            again = [scan for scan in (*intake.in_state("failed"), *unassessed) if not scan.gone]
            for scan in again:
                intake.try_again(scan)
            return len(again)

    def trail(self, id: str | None = None) -> list[ShownEvent]:
        with self._book() as book:
            events = book.ledger.trail(book.order(id).id if id else None)
        return [ShownEvent.model_validate({**event, "at": iso_time(event["at"])}) for event in events]

    @contextmanager
    def _book(self) -> Iterator[OrderBook]:
        with open_book(read_site(self._path)) as book:
            yield book

    @contextmanager
    def _order(self, id: str) -> Iterator[tuple[OrderBook, LastLook]]:
        site = read_site(self._path)
        with open_book(site) as book:
            check = LastLook(ExportFile(site), Intake(book.ledger), list(map(ScannerFolder, site.scanner)))
            check(book.order(id).finding.identity)  # Reads the export now, and not while the ledger is locked.
            yield book, check


def _sent(book: OrderBook, check: LastLook, id: str) -> ShownOrder:
    problems = book.dispatch(check, lambda order: order.id == id.upper(), wait_s=2)
    if refusal := next((problem for problem in problems if problem.refused), None):
        raise PathtoolError(refusal.text)
    return shown_orders(book, [book.order(id)])[0]
