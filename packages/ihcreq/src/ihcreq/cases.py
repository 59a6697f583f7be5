"""From slides' decisions to their case's. Days are saved only if every block that needs IHC is stained."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Verdict = Literal["request", "no_request", "not_assessed"]


@lru_cache(1 << 16)
def loose_key(name: str) -> str:
    """One key for A1, a-1 and A01. Taking two blocks for one loses an order; the reverse would use up tissue."""
    parts = re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", name).casefold())
    return ".".join(part.lstrip("0") or "0" for part in parts)


@dataclass(frozen=True)
class SlideDecision:
    """One scan's. A slide that names no block is a block of its own, and likewise for its case."""

    case: str
    block: str
    slide: str
    decision: Verdict
    """A slide that failed, or was never scanned, is `not_assessed`."""
    score: float | None = None
    reason: str = ""
    patient: str = ""
    """Tells apart two patients' cases of one name."""


@dataclass(frozen=True)
class BlockDecision:
    block: str
    decision: Verdict
    slides: tuple[SlideDecision, ...]
    """The strongest first, and each slide once."""

    @property
    def score(self) -> float | None:
        return self.slides[0].score


@dataclass(frozen=True)
class CaseDecision:
    patient: str
    case: str
    decision: Verdict
    blocks: tuple[BlockDecision, ...]
    """Ranked: the requested ones first, by falling score."""

    @property
    def score(self) -> float | None:
        return self.blocks[0].score

    @property
    def requested(self) -> tuple[BlockDecision, ...]:
        return tuple(block for block in self.blocks if block.decision == "request")

    @property
    def unjudged(self) -> tuple[SlideDecision, ...]:
        return tuple(slide for block in self.blocks for slide in block.slides if slide.decision == "not_assessed")

    @property
    def note(self) -> str:
        """What must be said wherever the case is shown. Empty if all its slides were judged."""
        named = [f"{s.slide} ({s.reason.rstrip('.')})" if s.reason else s.slide for s in self.unjudged]
        return f"Not judged in this case: {'; '.join(named)}." if named else ""


def decide_cases(slides: Iterable[SlideDecision]) -> list[CaseDecision]:
    """Each case's ranked blocks and its decision, the strongest case first.

    One request makes a request. `no_request` is said only where every slide was judged. Of several scans of one
    slide the strongest stands, so a good rescan makes up for a blurred one.
    """
    cases: dict[tuple[str, str, str], dict[tuple[str, str], dict[str, SlideDecision]]]
    cases = defaultdict(lambda: defaultdict(dict))
    for slide in sorted(slides, key=_strength):
        blocks = cases[slide.patient, *_key(slide.case, slide)]
        blocks[_key(slide.block, slide)].setdefault(slide.slide, slide)
    return [_case([tuple(block.values()) for block in blocks.values()]) for blocks in cases.values()]


def _key(name: str, slide: SlideDecision) -> tuple[str, str]:
    return (key, "") if (key := loose_key(name)) else ("", slide.slide)


def _strength(slide: SlideDecision) -> tuple[int, float, str]:
    return ("request", "no_request", "not_assessed").index(slide.decision), -(slide.score or 0), slide.slide


def _case(groups: list[tuple[SlideDecision, ...]]) -> CaseDecision:
    blocks = tuple(BlockDecision(group[0].block, _together(s.decision for s in group), group) for group in groups)
    return CaseDecision(groups[0][0].patient, groups[0][0].case, _together(b.decision for b in blocks), blocks)


def _together(decisions: Iterable[Verdict]) -> Verdict:
    return min(decisions, key=("request", "not_assessed", "no_request").index)
