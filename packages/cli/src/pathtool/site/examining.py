"""One settled file, from its identity to its place in the ledger."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar, get_args

from ihcreq.orders.book import OrderBook
from ihcreq.orders.intake import DECIDED, Intake, Scan
from ihcreq.orders.ledger import LedgerError, storable
from ihcreq.orders.records import Finding, Identity, Mode
from pathtool.errors import explain
from pathtool.site.deadline import within
from pathtool.site.export import Export, ExportFile, Held
from pathtool.site.folder import SlideFiles
from pathtool.site.identity import claimed_slide
from pathtool.site.judge import Judge
from pathtool.site.settings import Site

T = TypeVar("T")
MOST_ATTEMPTS = 3
_KEPT = ("score", "threshold", "model_sha256", "pathtool_version", "reason_code", "warnings", "expected_rate")
_MEASURED = ("unfamiliar_share", "blurred_share", "tissue_mm2")
log = logging.getLogger(__name__)


@dataclass
class Examiner:
    site: Site
    book: OrderBook
    export: ExportFile
    judge: Judge
    _barcodes: dict[int, Mapping[str, str]] = field(default_factory=dict)
    """Of held scans, so that each new export does not open them again."""

    @property
    def intake(self) -> Intake:
        return Intake(self.book.ledger)

    def still_held(self, scan: Scan, files: SlideFiles, export: Export) -> bool:
        if scan.state == "held" and scan.id in self._barcodes:
            try:
                identity = export.identify(claimed_slide(files.path, self._barcodes[scan.id], self.site.identity)[0])
                if not export.out_of_scope(identity) and scan.sha256:
                    self._earlier(scan, scan.sha256, identity)
            except Held as held:
                return storable(str(held)) == scan.reason
        return False

    def examine(self, scan: Scan, files: SlideFiles, export: Export) -> str | None:
        """The caller has this scan's turn. Returns the failure, if there is one."""
        facts: dict[str, Any] = {}
        if scan.attempts >= MOST_ATTEMPTS:
            why = f"{files.path}: the watcher was stopped or crashed each of the {MOST_ATTEMPTS} times that it read it."
            return why if self._close(scan, "failed", why, facts) else None
        self.intake.attempt(scan)
        try:
            self._decide(scan, files, export, facts)
        except Held as held:
            self._close(scan, "held", storable(str(held)), facts)
        except LedgerError:
            raise
        except Exception as error:
            if not files.unchanged():
                self._close(scan, "waiting", "it changed or went away while it was read.", {})
                return None
            why = explain(error) or f"{files.path}: {type(error).__name__}: {error}"
            if not explain(error):
                log.exception("Please report this fault.")
            return why if self._close(scan, "failed", why, facts) else None
        return None

    def _decide(self, scan: Scan, files: SlideFiles, export: Export, facts: dict[str, Any]) -> None:
        settings = self.site.identity
        if scan.id not in self._barcodes:
            found = self._timed(files, lambda: self.judge.properties(files.path))
            self._barcodes[scan.id] = {name: found[name] for name in settings.barcode_properties if name in found}
        slide, source = claimed_slide(files.path, self._barcodes[scan.id], settings)
        identity = export.identify(slide)
        facts |= {"identity": asdict(identity), "identity_source": f"{source}, in {self.site.export.file.name}"}
        if why := export.out_of_scope(identity):
            self._close(scan, "out_of_scope", why, facts)
            return
        facts["sha256"] = self._timed(files, files.sha256)
        earlier = self._earlier(scan, facts["sha256"], identity)
        if same := next((other for other in earlier if other.state in ("request", "no_request")), None):
            self._close(scan, "duplicate", f"it is the same file as {same.path}.", facts)
            return
        stem = re.sub(r"[^\w-]+", "_", files.path.stem)[:50]
        folder = self.site.results / f"{stem}.scan{scan.id}"  # A bare number would read as part of the slide's.
        mpp = next(scanner.mpp for scanner in self.site.scanner if scanner.name == scan.scanner)
        result = self._timed(files, lambda: self.judge.judge(files.path, folder, mpp))
        if not files.unchanged():
            raise OSError("the file changed")
        facts |= {key: result.get(key) for key in (*_KEPT, *_MEASURED)} | {"result": folder.name}
        self._commit(scan, files, identity, result, facts)

    def _commit(
        self, scan: Scan, files: SlideFiles, identity: Identity, result: dict[str, Any], facts: dict[str, Any]
    ) -> None:
        objection, order = self.export.objection(identity), None
        with self.book.ledger.transaction():
            modes = [other.mode for other in (scan, *self._earlier(scan, facts["sha256"], identity))]
            if not self.intake.close(scan, result["decision"], result["reason"] or "", facts):
                return
            if result["decision"] == "request":
                scores = result["score"], result["threshold"], result["model_sha256"]
                finding = Finding(identity, *scores, files.modified_at, min(modes, key=_boldness), facts["result"])
                order = self.book.propose(finding, lambda _: objection, scan.id)
        self._barcodes.pop(scan.id, None)
        said = f"; order {order.id} is {order.state}" if order else f": {result['reason']}" if result["reason"] else ""
        log.info("%s: %s%s", scan.path, result["decision"], said)

    def _earlier(self, scan: Scan, sha256: str, identity: Identity) -> list[Scan]:
        """Other scans of these very bytes. One picture cannot be two slides."""
        others = [other for other in self.intake.with_content(sha256) if other.id != scan.id]
        for other in others:
            if other.state in DECIDED and (slide := other.facts["identity"]["slide"]) != identity.slide:
                raise Held(f"it is the same file as {other.path}, which is slide {slide}. Check that slide's order.")
        return others

    def _timed(self, files: SlideFiles, call: Callable[[], T]) -> T:
        return within(self.site.watch.slide_timeout_seconds, str(files.path), call)

    def _close(self, scan: Scan, state: str, reason: str, facts: dict[str, Any]) -> bool:
        closed = self.intake.close(scan, state, reason, facts)
        if state != "held":
            self._barcodes.pop(scan.id, None)
        if closed and state != "failed" and (state, reason) != (scan.state, scan.reason):
            log.log(logging.WARNING if state == "held" else logging.INFO, "%s: %s: %s", scan.path, state, reason)
        return closed


def _boldness(mode: Mode) -> int:
    return get_args(Mode).index(mode)
