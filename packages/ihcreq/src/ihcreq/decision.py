"""From a score to a decision. Whatever is in doubt is `not_assessed`, never `no_request`."""

from dataclasses import dataclass
from typing import Literal

from ihcreq.requester import MOST_UNFAMILIAR, Assessment

MOST_BLURRED = 0.1


@dataclass(frozen=True)
class Decision:
    decision: Literal["request", "no_request", "not_assessed"]
    score: float | None = None
    reason_code: str | None = None
    reason: str | None = None


def not_assessed(code: str, reason: str) -> Decision:
    return Decision("not_assessed", None, code, reason)


def decide(
    assessment: Assessment, threshold: float, blurred_share: float = 0.0, unseen: tuple[str, str] | None = None
) -> Decision:
    """`unseen` is a reason's code and its words, given if tissue that was not assessed could hide a focus."""
    why = assessment.why_unfamiliar
    advice = why.advice if why else "Check the tissue type, the stain and the pixel size."
    if (share := assessment.unfamiliar_share) > MOST_UNFAMILIAR:
        far = f"the slide is far from the training data ({share:.0%} of its tiles)."
        return not_assessed("unfamiliar", f"{far} {advice} If all is as usual here, adapt the model to this site.")
    if assessment.score >= threshold:
        return Decision("request", assessment.score)
    # A focus that was seen stands, however much else was not. That none was seen does not.
    if assessment.unfamiliar.any():
        return not_assessed("unfamiliar", f"a region is far from the training data, and could hide a focus. {advice}")
    if unseen:
        return not_assessed(*unseen)
    if blurred_share > MOST_BLURRED:
        return not_assessed("out_of_focus", f"{blurred_share:.0%} of the tissue is out of focus. Scan it again.")
    return Decision("no_request", assessment.score)
