"""`pathtool ihc watch`: look, judge what has settled, derive the orders, send what is due."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from ihcreq.orders import Intake, Location, OrderBook, Scan, storable
from pathtool.errors import PathtoolError, explain
from pathtool.files import StrPath
from pathtool.site.deadline import within
from pathtool.site.desk import open_book
from pathtool.site.examining import MOST_ATTEMPTS, Examiner
from pathtool.site.export_file import ExportFile
from pathtool.site.familiarity import unfamiliarity
from pathtool.site.folder import Listing, ScannerFolder, SlideFiles
from pathtool.site.judge import Judge, ModelJudge
from pathtool.site.objections import LastLook
from pathtool.site.reconciling import Reconciler
from pathtool.site.settings import ModelSettings, Site, read_site
from pathtool.site.status import contradiction

_LISTING_S = 600
_SLIDE_LOCKS = 64
log = logging.getLogger(__name__)


def watch(site_toml: StrPath, once: bool = False, load: Callable[[ModelSettings], Judge] = ModelJudge) -> list[str]:
    """Watch for ever, or make one pass and return its alarms. An edit of the settings takes effect at once."""
    started, loaded = False, lru_cache(1)(lambda model: load(ModelSettings.model_validate_json(model)))
    while True:
        try:
            site = read_site(site_toml)
            with open_book(site) as book:
                watcher = Watcher(Path(site_toml), site, book, loaded(site.model.model_dump_json()))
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
        self._export, self._judge = ExportFile(site), judge
        self._reconciler = Reconciler(site, book, self._export)
        self._examiner = Examiner(site, self._intake, self._reconciler, judge)
        self._folders = [ScannerFolder(scanner) for scanner in site.scanner]
        self._last_look = LastLook(self._export, self._intake, self._folders)
        self._text = b""
        self._alarms: dict[str, None] = {}
        self._told: dict[str, None] = {}
        settings = site.model_dump_json()
        with book.ledger.transaction():
            if book.ledger.note("settings") != settings:
                book.ledger.set_note("settings", settings)
                book.ledger.record("settings", mode=site.mode, settings=settings)

    def once(self) -> list[str]:
        """A file that is new is seen twice, a settling time apart."""
        files = self._look()
        waits = [self._to_settle(scan) for scan in self._intake.to_examine(MOST_ATTEMPTS) if scan.location in files]
        if (wait := max(waits, default=0)) > 0:
            log.info("Waiting %.0f s, to see that new files have stopped changing.", wait)
            time.sleep(wait)
            files = self._look()
        self._pass(files, float("inf"))
        return list(self._alarms)

    def until_edited(self) -> None:
        poll = self._site.watch.poll_seconds
        while not self._edited():
            self._alarms = {}
            if self._pass(self._look(), time.monotonic() + poll):
                time.sleep(poll)

    def _pass(self, files: dict[Location, SlideFiles], until: float) -> bool:
        """Whether it got through all there was. A backlog must not keep new slides and retries waiting."""
        usable, receiver_is_up, through, beat = self._reconcile(), self._send(), True, time.monotonic()
        tried: set[int] = set()
        # Examining one scan can make another due, as when it shows that a held copy is the only one left.
        while usable and through and (due := [scan for scan in self._due(files) if scan.id not in tried]):
            for scan in due:
                tried.add(scan.id)
                if not (usable := not self._edited() and self._examine(scan, files) and self._reconcile()):
                    break
                receiver_is_up = receiver_is_up and self._send()
                if time.monotonic() > beat + 1:
                    beat = time.monotonic()
                    self._book.ledger.set_note("heartbeat", time.time())
                if not (through := time.monotonic() <= until):
                    break
        self._check_model()
        self._note_alarms()
        return through

    def _look(self) -> dict[Location, SlideFiles]:
        listings: dict[str, Listing] = {}
        # One at a time, or an older listing could be recorded over a newer one.
        with self._book.ledger.turn("looking", _LISTING_S) as ours:
            if not ours:
                return {}
            for folder in self._folders:
                name, place = folder.scanner.name, str(folder.scanner.folder)
                try:
                    listings[name] = within(_LISTING_S, place, partial(folder.look, self._intake.knows(name)))
                except PathtoolError as error:
                    listings[name] = Listing(unread={".": str(error)})
                for problem in listings[name].unread.values():
                    self._alarm(problem)
            files = {(name, path): found for name, each in listings.items() for path, found in each.slides.items()}
            self._intake.see(files, lambda at: at[0] in listings and listings[at[0]].hides(at[1]), self._site.mode)
        return files

    def _due(self, files: dict[Location, SlideFiles]) -> list[Scan]:
        """Those that gave trouble go last, an archive after today's slides, and a case's slides together."""
        old = time.time() - 3600 * self._site.limits.max_age_hours
        due = [s for s in self._intake.to_examine(MOST_ATTEMPTS) if s.location in files and self._to_settle(s) <= 0]
        first: dict[object, int] = {}
        for scan in due:
            first.setdefault(_case(scan), scan.id)
        return sorted(due, key=lambda scan: (scan.attempts, scan.modified_at < old, first[_case(scan)]))

    def _to_settle(self, scan: Scan) -> float:
        """By this machine's clock: a share's may be wrong, and a copy may keep its original's date."""
        settle = self._site.watch.settle_seconds
        return min(settle, scan.changed_at + settle - time.time()) if settle else 0

    def _examine(self, scan: Scan, files: dict[Location, SlideFiles]) -> bool:
        """Whether the export could be used."""
        try:
            export = self._export.current()
        except PathtoolError:
            return self._reconcile()
        with self._book.ledger.turn(f"slide-{scan.id % _SLIDE_LOCKS}") as ours:
            now, found = self._intake.scan(scan.id), files[scan.location]
            is_due = (
                ours
                and self._intake.is_current(scan)
                and (now.signature, now.attempts) == (found.signature, scan.attempts)
            )
            if is_due and (failure := self._examiner.examine(now, found, export)):
                self._alarm(failure)
        return True

    def _reconcile(self) -> bool:
        """Whether the export could be used."""
        try:
            for problem in self._reconciler.run():
                self._alarm(problem)
        except PathtoolError as error:
            self._alarm(f"{error} Until then, slides and orders wait.")
            return False
        return True

    def _send(self) -> bool:
        """Whether the receiver is worth trying again in this pass."""
        problems = [] if self._edited() else self._book.dispatch(self._last_look)
        for problem in problems:
            self._alarm(problem.text)
        return all(problem.refused for problem in problems)

    def _check_model(self) -> None:
        if self._site.mode == "automatic":
            scanners = (unfamiliarity(self._intake, scanner.name, self._judge.sha256) for scanner in self._site.scanner)
            for why in filter(None, (self._judge.why_not_automatic(), *scanners)):
                self._alarm(f"Automatic mode is refused, and orders wait for a person. {why}")

    def _edited(self) -> bool:
        with suppress(OSError):
            if (text := self._path.read_bytes()) == self._text:
                return False
            if read_site(self._path) == self._site:
                self._text = text
        return read_site(self._path) != self._site

    def _alarm(self, text: str) -> None:
        if (text := storable(text)) not in self._alarms:
            self._alarms[text] = None
            if text not in self._told:
                log.error("%s", text)

    def _note_alarms(self) -> None:
        ledger = self._book.ledger
        with ledger.transaction():
            ledger.set_note("alarms", list(self._alarms))
            # The status derives these for itself, so that they end as soon as a person has acted.
            for order in self._book.contradicted():
                self._alarm(contradiction(order))
            for alarm in self._alarms.keys() - self._told:
                ledger.record("alarm", text=alarm)
            ledger.set_note("heartbeat", time.time())
        if self._told and not self._alarms:
            log.info("No alarm remains.")
        self._told = self._alarms


def _case(scan: Scan) -> object:
    return scan.facts.identity.block_key[0] if scan.facts.identity else scan.id
