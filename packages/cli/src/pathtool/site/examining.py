"""Reading one settled file: its barcodes, its content and the model's judgement, each only if it is needed."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ihcreq.orders import Facts, Intake, LedgerError, Scan
from pathtool.errors import explain
from pathtool.site.deadline import within
from pathtool.site.export import Export
from pathtool.site.familiarity import unfamiliarity
from pathtool.site.folder import SlideFiles
from pathtool.site.identity import barcodes_in
from pathtool.site.judge import Judge
from pathtool.site.reconciling import Reconciler
from pathtool.site.settings import Site

T = TypeVar("T")
MOST_ATTEMPTS = 3
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examiner:
    site: Site
    intake: Intake
    reconciler: Reconciler
    judge: Judge

    def examine(self, scan: Scan, files: SlideFiles, export: Export) -> str | None:
        """The caller has this scan's turn. Returns the failure, if there is one."""
        if scan.attempts >= MOST_ATTEMPTS:
            why = f"{files.path}: the watcher was stopped or crashed each of the {MOST_ATTEMPTS} times that it read it."
            return self._fail(scan, why)
        self.intake.attempt(scan)
        try:
            is_done = self._read(scan, files, export)
        except LedgerError:
            raise
        except Exception as error:
            if files.unchanged():
                if not explain(error):
                    log.exception("Please report this fault.")
                return self._fail(scan, explain(error) or f"{files.path}: {type(error).__name__}: {error}")
            is_done = False
        if not is_done:
            self.intake.excuse(scan)
        return None

    def _read(self, scan: Scan, files: SlideFiles, export: Export) -> bool:
        """Until it has a state. False if the file or the export changed first."""
        while scan.placed:
            facts = self._next_facts(scan, files)
            if not files.unchanged() or not (learnt := self.reconciler.learn(scan, facts, export)):
                return False
            if facts.decision or learnt.state != "waiting":
                return True
            scan = learnt
        return False

    def _next_facts(self, scan: Scan, files: SlideFiles) -> Facts:
        facts, is_opened = scan.facts, scan.facts.barcodes is not None
        # A file of a judged one's size may be that one, renamed. Any other is read through only if it is to be judged.
        if not facts.sha256 and (is_opened or self.intake.may_have_a_twin(scan)):
            return facts.but(sha256=self._timed(files, files.content))
        if not is_opened:
            properties = self._timed(files, lambda: self.judge.properties(files.path))
            return facts.but(barcodes=barcodes_in(properties, self.site.identity))
        folder = self._folder(scan)
        mpp = next(scanner.mpp for scanner in self.site.scanner if scanner.name == scan.scanner)
        who = facts.identity
        assert who
        found = self._timed(files, lambda: self.judge.judge(files.path, folder, mpp, who))
        caution = self.judge.why_not_automatic() or unfamiliarity(
            self.intake, scan.scanner, found.model_sha256, [found]
        )
        return facts.but(**dict(found) | {"result": folder.name, "caution": caution})

    def _folder(self, scan: Scan) -> Path:
        stem = re.sub(r"[^\w-]+", "_", Path(scan.path).stem)[:50]
        # A bare number would read as part of the slide's.
        return self.site.results / (scan.facts.result or f"{stem}.scan{scan.id}")

    def _timed(self, files: SlideFiles, call: Callable[[], T]) -> T:
        return within(self.site.watch.slide_timeout_seconds, str(files.path), call)

    def _fail(self, scan: Scan, why: str) -> str | None:
        with self.intake.ledger.transaction():
            now = self.intake.scan(scan.id)
            if (now.signature, now.gone) != (scan.signature, False) or now.state not in ("waiting", "failed"):
                return None
            result = folder.name if (folder := self._folder(now)).is_dir() else None
            self.intake.save(now, "failed", why, now.facts.but(result=result))
        return why
