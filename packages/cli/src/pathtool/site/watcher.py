"""`pathtool ihc watch`: look, judge what has settled, send what is due."""

import logging
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from ihcreq.orders.book import OrderBook
from ihcreq.orders.dispatch import dispatch
from ihcreq.orders.intake import UNFINISHED, Intake, Scan
from ihcreq.orders.ledger import storable
from ihcreq.orders.records import Order, State
from pathtool.errors import PathtoolError, explain
from pathtool.site.deadline import within
from pathtool.site.desk import open_book
from pathtool.site.examining import MOST_ATTEMPTS, Examiner
from pathtool.site.export import Export, ExportFile
from pathtool.site.folder import ScannerFolder, SlideFiles
from pathtool.site.judge import Judge, ModelJudge
from pathtool.site.settings import ModelSettings, Site, read_site

_LISTING_S = 600
_SLIDE_LOCKS = 64
log = logging.getLogger(__name__)


def watch(site_toml: Path, once: bool = False, load: Callable[[ModelSettings], Judge] = ModelJudge) -> list[str]:
    """Watch for ever, or make one pass and return its alarms. An edit of the settings takes effect at once."""
    started, loaded = False, lru_cache(1)(lambda model: load(ModelSettings.model_validate_json(model)))
    while True:
        try:
            site = read_site(site_toml)
            with open_book(site) as book:
                watcher = Watcher(site_toml, site, book, loaded(site.model.model_dump_json()))
                if once:
                    return watcher.once()
                started = True
                log.info("Watching in %s mode.", site.mode)
                watcher.until_edited()
        except Exception as error:
            if not started or not explain(error):
                raise
            log.error("Nothing is judged or sent until this is put right. %s", explain(error))
            time.sleep(site.watch.poll_seconds)


class Watcher:
    def __init__(self, site_toml: Path, site: Site, book: OrderBook, judge: Judge) -> None:
        self._path, self._site, self._book, self._intake = site_toml, site, book, Intake(book.ledger)
        self._export = ExportFile(site.export, site.scope)
        self._examiner = Examiner(site, book, self._export, judge)
        self._folders = [ScannerFolder(scanner) for scanner in site.scanner]
        self._alarms: list[str] = []
        self._told: list[str] = []
        settings = site.model_dump_json()
        with book.ledger.transaction():
            if book.ledger.note("settings") != settings:
                book.ledger.set_note("settings", settings)
                book.ledger.record("settings", mode=site.mode, settings=settings)

    def once(self) -> list[str]:
        """A file that is new is seen twice, a settling time apart."""
        files = self._look()
        waits = [self._to_settle(scan) for scan in self._intake.unfinished() if (scan.scanner, scan.path) in files]
        if (wait := max(waits, default=0)) > 0:
            log.info("Waiting %.0f s, to see that new files have stopped changing.", wait)
            time.sleep(wait)
        self._pass(float("inf"))
        return self._alarms

    def until_edited(self) -> None:
        poll = self._site.watch.poll_seconds
        while not self._edited():
            self._alarms = []
            if self._pass(time.monotonic() + poll):
                time.sleep(poll)

    def _pass(self, until: float) -> bool:
        """Whether it got through all there was. A backlog must not keep new slides and retries waiting."""
        files, through = self._look(), True
        self._usable_export()
        receiver_is_up = self._send()
        for scan in self._due(files):
            if self._edited() or not (export := self._usable_export()):
                break
            if not self._examine(scan, files[scan.scanner, scan.path], export):
                continue
            receiver_is_up = receiver_is_up and self._send()
            self._book.ledger.set_note("heartbeat", time.time())
            if time.monotonic() > until:
                through = False
                break
        self._note_alarms()
        return through

    def _look(self) -> dict[tuple[str, str], SlideFiles]:
        files: dict[tuple[str, str], SlideFiles] = {}
        # One at a time, or an older listing could be recorded over a newer one.
        with self._book.ledger.turn("looking", _LISTING_S) as ours:
            for folder in self._folders if ours else ():
                name, place = folder.scanner.name, str(folder.scanner.folder)
                try:
                    listing = within(_LISTING_S, place, partial(folder.look, self._intake.knows(name)))
                except PathtoolError as error:
                    self._alarm(str(error))
                    continue
                seen = {path: (found.signature, found.size) for path, found in listing.slides.items()}
                self._intake.see(name, seen, self._site.mode)
                files |= {(name, path): found for path, found in listing.slides.items()}
                for problem in listing.problems:
                    self._alarm(problem)
                for scan in () if listing.problems else self._intake.unfinished():
                    gone = scan.scanner == name and scan.path not in seen and scan.state != "failed"
                    if gone and self._intake.close(scan, "vanished", "it left the folder before it was judged."):
                        log.warning("%s: left the folder before it was judged.", scan.path)
        return files

    def _due(self, files: dict[tuple[str, str], SlideFiles]) -> list[Scan]:
        """Those that gave trouble go last, and an archive goes after today's slides."""
        present = [scan for scan in self._intake.unfinished() if (scan.scanner, scan.path) in files]
        old = time.time() - 3600 * self._site.limits.max_age_hours
        due = [s for s in present if self._to_settle(s) <= 0 and (s.state != "failed" or s.attempts < MOST_ATTEMPTS)]
        return sorted(due, key=lambda scan: (scan.attempts, files[scan.scanner, scan.path].modified_at < old))

    def _to_settle(self, scan: Scan) -> float:
        """By this machine's clock: a share's may be wrong, and a copy may keep its original's date."""
        settle = self._site.watch.settle_seconds
        return min(settle, scan.changed_at + settle - time.time()) if settle else 0

    def _examine(self, scan: Scan, files: SlideFiles, export: Export) -> bool:
        if self._examiner.still_held(scan, files, export):
            return False
        with self._book.ledger.turn(f"slide-{scan.id % _SLIDE_LOCKS}") as ours:
            now = self._intake.scan(scan.id)
            if not ours or now != scan or now.state not in UNFINISHED or now.signature != files.signature:
                return False
            if failure := self._examiner.examine(scan, files, export):
                self._alarm(failure)
        return True

    def _send(self) -> bool:
        """Whether the receiver is worth trying again in this pass."""
        problems = [] if self._edited() else dispatch(self._book, self._export.objection, self._is_due)
        for problem in problems:
            self._alarm(problem.text)
        return all(problem.refused for problem in problems)

    def _is_due(self, order: Order) -> bool:
        """A file that is still waiting may be another level of the block, with a stronger focus."""
        if order.state != State.QUEUED or order.released_by:
            return True
        if time.time() - order.created_at >= 60 * self._site.watch.level_wait_minutes:
            return True
        export = self._usable_export()
        has_levels = export is not None and export.he_slides(order.finding.identity) > 1
        return not (has_levels and any(scan.state == "waiting" for scan in self._intake.unfinished()))

    def _usable_export(self) -> Export | None:
        try:
            return self._export.current()
        except PathtoolError as error:
            self._alarm(f"{error} Until then, slides and orders wait.")
            return None

    def _edited(self) -> bool:
        return read_site(self._path) != self._site

    def _alarm(self, text: str) -> None:
        if (text := storable(text)) not in self._alarms:
            self._alarms.append(text)
            if text not in self._told:
                log.error("%s", text)

    def _note_alarms(self) -> None:
        ledger = self._book.ledger
        with ledger.transaction():
            for alarm in set(self._alarms) - set(self._told):
                ledger.record("alarm", text=alarm)
            ledger.set_note("alarms", self._alarms)
            ledger.set_note("heartbeat", time.time())
        if self._told and not self._alarms:
            log.info("No alarm remains.")
        self._told = self._alarms
