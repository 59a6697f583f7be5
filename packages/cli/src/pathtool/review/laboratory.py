"""What a site's records add to its results: whose each slide is, the slides that have none, and the orders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Condition

from cachetools import TTLCache, cached

from pathtool.errors import UsageError
from pathtool.results import Origin, SlideResult, Specimen
from pathtool.review.scans import Filing, Scan
from pathtool.site.desk import OrderDesk
from pathtool.site.shown import ShownOrder, ShownScan

_OBSTACLES = ("held", "failed", "waiting")
_FRESH_S = 10
"""The whole ledger is slow to read, and the page asks for its worklist after every entry."""
_NOT_SCANNED = "The laboratory's export lists this slide, but no scan of it has come. Scan it."
_NO_RESULT = "The result that this order rests on has been removed, or was another slide's. Look at the glass."
_Records = tuple[list[ShownScan], list[Scan]]


class Laboratory:
    def __init__(self, site: Path, results: Path) -> None:
        self.desk, self._results = OrderDesk(site), results
        if self.desk.results.resolve() != results:
            raise UsageError(f"{site}: keeps its results in {self.desk.results}, not in {results}. Review that folder.")
        self._queued: dict[str, ShownOrder] = {}
        """Each order that has been in the queue, so that one stays in sight when it leaves."""
        self._records = cached(TTLCache[object, _Records](1, _FRESH_S), condition=Condition())(self._read)

    def file(self, scans: Sequence[Scan]) -> list[Scan]:
        """The same, as the records have them; then the slides and orders that have no result."""
        listed, unscanned = self._records()
        latest = {shown.result: shown for shown in listed}
        filed = [
            replace(scan, filing=_filing(latest[scan.name])) if scan.name in latest else scan
            for scan in scans
            # A misnamed scan's result is under another patient. It has a new one under its right name.
            if scan.name not in latest or latest[scan.name].state != "renamed"
        ]
        known = {scan.name for scan in filed}
        for shown in listed:
            if shown.state in _OBSTACLES and shown.result not in known and shown.file:
                filed.append(self._absent(Path(shown.path).name, _filing(shown), shown.file))
        for order in self._queued.values():
            if order.result not in known:
                specimen = Specimen(patient=order.patient, case=order.case, block=order.block)
                filing = Filing(specimen, order.slide, order.level, order.id, obstacle="no result", cause=_NO_RESULT)
                filed.append(self._absent(order.result or order.slide, filing, order.id))
        return [*filed, *unscanned]

    def queue(self) -> list[ShownOrder]:
        """The oldest first."""
        orders = sorted(self.desk.queue(), key=lambda order: order.created_at)
        self._queued = self._queued | {order.id: order for order in orders}
        return orders

    def orders_of(self, scan: Scan) -> list[ShownOrder]:
        """Its block's, whichever level or rescan they rest on."""
        ids = [order.id for order in self._queued.values() if scan.name in order.results]
        own = [scan.filing.order] if scan.filing and scan.filing.order else []
        return list(map(self.desk.order, dict.fromkeys([*own, *ids])))

    def _read(self) -> _Records:
        self.queue()
        return self.desk.scans(), list(self._unscanned())

    def _unscanned(self) -> Iterator[Scan]:
        for case in self.desk.cases():
            for block in case.blocks:
                specimen = Specimen(patient=case.patient, case=case.case, block=block.block)
                for slide in block.unscanned:
                    yield self._absent(
                        slide, Filing(specimen, slide, obstacle="not scanned", cause=_NOT_SCANNED), slide
                    )

    def _absent(self, name: str, filing: Filing, mark: str) -> Scan:
        result = SlideResult.failed(Origin(), filing.cause).at(self._results / name.replace("/", "_"))
        return Scan(result, filing, mark)


def _filing(shown: ShownScan) -> Filing:
    who = shown.identity
    specimen = Specimen(patient=who.patient, case=who.case, block=who.block) if who else Specimen()
    filing = Filing(specimen, who.slide if who else "", who.level if who else "", shown.order, shown.file)
    cause = f"{shown.state.capitalize()}: {shown.reason or 'it has not been judged yet.'}"
    return replace(filing, obstacle=shown.state, cause=cause) if shown.state in _OBSTACLES else filing
