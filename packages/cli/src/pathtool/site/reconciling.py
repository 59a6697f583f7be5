"""Bring the ledger in line with today's export and settings. It costs what has changed, and may be killed anywhere."""

from functools import partial

from ihcreq.orders import CaseFacts, Facts, Intake, Listings, OrderBook, Scan
from pathtool.site.cases import Case
from pathtool.site.export import Export
from pathtool.site.export_file import ExportFile
from pathtool.site.objections import objection
from pathtool.site.placing import Placing
from pathtool.site.settings import Site

_BATCH = 500
"""Scans to a transaction, so that nobody waits long for the ledger."""


class Reconciler:
    def __init__(self, site: Site, book: OrderBook, export: ExportFile) -> None:
        self._site, self._book, self._export = site, book, export
        self._ledger, self._intake = book.ledger, Intake(book.ledger)

    def run(self) -> list[str]:
        """Returns the export's bad rows. Raises `PathtoolError` if it cannot be used at all."""
        while True:
            if self._export.digest() != self._ledger.note("export"):
                self._take_in(self._export.current())
            if not self._intake.unplaced(1) and not self._book.unsettled():
                break
            export = self._export.current()
            with self._ledger.transaction():
                if self._follows(export) and self._step(export):
                    break
        problems: list[str] = self._ledger.note("export problems")
        return problems

    def learn(self, scan: Scan, facts: Facts, export: Export) -> Scan | None:
        """Store what was read from a scan's file. None, and nothing is stored, if the scan has changed meanwhile."""
        with self._ledger.transaction():
            if not self._intake.is_current(scan):
                return None
            if facts.decision:
                self._intake.inherit_mode(scan)
            self._intake.save(self._intake.scan(scan.id), "waiting", "", facts, placed=False)
            if self._follows(export):
                self._place(scan.id, export)
            return self._intake.scan(scan.id)

    def _follows(self, export: Export) -> bool:
        """Whether the ledger follows this reading. Another watcher may have taken in a newer one."""
        return bool(self._ledger.note("export") == export.digest)

    def _take_in(self, export: Export) -> None:
        identity = self._site.identity.model_dump_json()
        with self._ledger.transaction():
            export.check_zeros(Listings(self._ledger).listed)
            if self._ledger.note("identity") not in (None, identity):
                self._intake.unplace_all()
            Listings(self._ledger).update(export.digests(self._export.settings), export.listing)
            for name, value in (
                ("identity", identity),
                ("export", export.digest),
                ("export problems", export.problems),
            ):
                self._ledger.set_note(name, value)

    def _step(self, export: Export) -> bool:
        """Whether all is done. Orders are derived only once every scan is placed."""
        if scans := self._intake.unplaced(_BATCH):
            for scan in scans:
                self._place(scan.id, export)
            return False
        cases = [(key, Case.of(key, self._ledger)) for key in self._book.unsettled()]
        wait_s = 60 * self._site.watch.case_wait_minutes
        facts = [CaseFacts(key, case.evidence(), case.awaited(), wait_s) for key, case in cases]
        # The strongest first, for the day's cap.
        for case in sorted(facts, key=lambda case: -max((finding.score for finding in case.evidence), default=0)):
            self._book.reconcile(case, partial(objection, export, self._intake))
        return True

    def _place(self, scan_id: int, export: Export) -> None:
        Placing(self._intake.scan(scan_id), self._intake, self._site, export).run()
