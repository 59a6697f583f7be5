"""A case as the ledger knows it: the slides that the export lists, and what became of their scans."""

from dataclasses import dataclass
from typing import Self

from ihcreq import CaseDecision, SlideDecision, decide_cases
from ihcreq.orders import DECIDED, Finding, Intake, Ledger, ListedCase, Listings, Scan

NOT_SCANNED = "not scanned"
_COUNTED = (*DECIDED, "waiting", "held", "failed", "vanished")


@dataclass(frozen=True)
class Case:
    listing: ListedCase | None
    scans: list[tuple[str, Scan]]
    """Those that are for the model, each with its block."""

    @classmethod
    def of(cls, key: str, ledger: Ledger) -> Self:
        intake, listing = Intake(ledger), Listings(ledger).case(key)
        scans = {s.id: (s.facts.identity.block, s) for s in intake.of_case(key) if s.facts.identity}
        # A scan that is held may have no identity, and yet be known by its name.
        for block, slide in _listed(listing):
            scans |= {scan.id: (block, scan) for scan in intake.of_slide(slide) if not scan.facts.identity}
        return cls(listing, [(block, scan) for block, scan in scans.values() if scan.state in _COUNTED])

    def evidence(self) -> dict[Finding, int | None]:
        """A slide's scans that have gone count only if no other asks for IHC."""
        scans = [scan for _, scan in self.scans if scan.is_evidence]
        present = {_slide(scan) for scan in scans if not scan.gone}
        return {found: s.id for s in scans if not (s.gone and _slide(s) in present) and (found := _finding(s))}

    def awaited(self) -> list[str]:
        come = {_slide(scan).casefold() for _, scan in self.scans if scan.state != "vanished"}
        missing = {slide for _, slide in _listed(self.listing) if slide.casefold() not in come}
        return sorted(missing | {_slide(scan) for _, scan in self.scans if scan.state == "waiting"})

    def decision(self) -> CaseDecision | None:
        slides = [
            SlideDecision("case", block, _slide(scan), scan.facts.decision, scan.facts.score, scan.reason)
            if scan.facts.decision and scan.state in DECIDED
            else SlideDecision(
                "case", block, _slide(scan), "not_assessed", reason=f"{scan.state}: {scan.reason}".rstrip(": ")
            )
            for block, scan in reversed(self.scans)
        ]
        seen = {slide.slide.casefold() for slide in slides}
        slides += [
            SlideDecision("case", block, slide, "not_assessed", reason=NOT_SCANNED)
            for block, slide in _listed(self.listing)
            if slide.casefold() not in seen
        ]
        return next(iter(decide_cases(slides)), None)


def _listed(listing: ListedCase | None) -> list[tuple[str, str]]:
    return [(block.block, slide) for block in listing.blocks.values() for slide in block.he_slides] if listing else []


def _slide(scan: Scan) -> str:
    return scan.facts.identity.slide if scan.facts.identity else scan.facts.slide or scan.path


def _finding(scan: Scan) -> Finding | None:
    facts = scan.facts
    if not facts.identity or facts.score is None or facts.threshold is None:
        return None
    model, result, caution = facts.model_sha256 or "", facts.result or "", facts.caution or ""
    return Finding(facts.identity, facts.score, facts.threshold, model, scan.modified_at, scan.mode, result, caution)
