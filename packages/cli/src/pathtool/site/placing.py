"""A scan's state, derived from what is known of its file and from today's export and settings. No scan is read."""

import logging
from contextlib import suppress
from pathlib import Path

from ihcreq.orders import ENDED, Intake, Scan, ScanState
from pathtool.site.export import Export, Held, NotListed
from pathtool.site.identity import Unnamed, claimed_slide
from pathtool.site.settings import Site

log = logging.getLogger(__name__)


class Placing:
    """One scan's, within a transaction."""

    def __init__(self, scan: Scan, intake: Intake, site: Site, export: Export) -> None:
        self._scan, self._facts, self._intake, self._site, self._export = scan, scan.facts, intake, site, export

    def run(self) -> None:
        scan = self._scan
        if scan.state in ENDED or (scan.gone and not self._facts.decision):
            self._intake.save(scan, scan.state, scan.reason, self._facts)
            return
        try:
            state, reason = self._derive()
        except Held as held:
            state, reason = "held", str(held)
        if state == "moved":
            return
        closed = state == scan.state and state not in ("held", "waiting")
        if self._facts.barcodes is None and not closed:
            # Its name tells its case what to wait for, but a barcode may yet say otherwise.
            state, reason = "waiting", ""
        if state == "waiting" and scan.state in ("waiting", "failed"):
            state, reason = scan.state, scan.reason
        self._intake.save(scan, state, reason, self._facts)
        if (state, reason) != (scan.state, scan.reason) and state != "waiting":
            log.log(
                logging.WARNING if state == "held" else logging.INFO,
                "%s: %s",
                scan.path,
                f"{state}: {reason}".rstrip(": "),
            )

    def _derive(self) -> tuple[ScanState, str]:
        slide, source = self._claim()
        if (known := self._facts.identity) and known.slide.casefold() != slide.casefold():
            self._facts = self._facts.but(identity=None)
        self._facts = self._facts.but(slide=slide)
        if self._facts.barcodes is not None and not self._facts.decision and (copy := self._among_twins(slide)):
            return copy
        try:
            self._identify(slide, source)
        except NotListed:
            # Its case has closed, and what was known of it stands.
            if self._facts.identity and self._facts.decision:
                return self._facts.decision, self._facts.reason or ""
            if self._facts.identity and self._scan.state in ("out_of_scope", "duplicate"):
                return self._scan.state, self._scan.reason
            raise
        if why := self._export.out_of_scope(slide):
            return "out_of_scope", why
        return self._facts.decision or "waiting", self._facts.reason or ""

    def _claim(self) -> tuple[str, str | None]:
        folder = next((scanner.folder for scanner in self._site.scanner if scanner.name == self._scan.scanner), Path())
        try:
            return claimed_slide(folder / self._scan.path, self._facts.barcodes or {}, self._site.identity)
        except Unnamed:
            # A new way of naming files does not undo what was judged under the old one.
            if self._facts.slide and (self._facts.decision or self._facts.barcodes is None):
                return self._facts.slide, None
            self._facts = self._facts.but(slide=None, identity=None)
            raise

    def _identify(self, slide: str, source: str | None) -> None:
        old, new = self._facts.identity, self._export.identify(slide)
        if not self._scan.gone and (not old or (old.patient, old.block_key) != (new.patient, new.block_key)):
            self._facts = self._facts.unjudged()  # Its result names the patient, so it is written again.
        where = f"{source}, in {self._site.export.file.name}" if source else self._facts.identity_source
        self._facts = self._facts.but(identity=new, identity_source=where)

    def _among_twins(self, slide: str) -> tuple[ScanState, str] | None:
        """One picture is one slide. The file that is there speaks for one that has gone."""
        twins = self._intake.judged_twins(self._scan)
        for twin in (twin for twin in twins if twin.state not in ENDED):
            is_same = (twin.facts.slide or "").casefold() == slide.casefold()
            if is_same and twin.gone:
                self._intake.take_over(twin, self._scan)
                return "moved", ""
            if is_same:
                self._facts = self._facts.but(identity=twin.facts.identity)
                return "duplicate", f"it is the same file as {twin.path}."
            if not twin.gone:
                raise Held(
                    f"it is the same file as {twin.path}, which is slide {twin.facts.slide}. Remove the wrong one."
                )
            self._intake.save(twin, "renamed", f"{twin.path} has been renamed {self._scan.path}.", twin.facts)
            self._put_aside(twin.facts.result)
        return None

    def _put_aside(self, result: str | None) -> None:
        """It names the wrong patient, so no table or page may find it. It stays, for an order may have rested on it."""
        if result:
            with suppress(OSError):
                (aside := self._site.results / ".renamed").mkdir(exist_ok=True)
                (self._site.results / result).rename(aside / result)
