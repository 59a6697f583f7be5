"""Whether the model knows a scanner's slides well enough to order by itself."""

from collections.abc import Sequence
from statistics import median

from ihcreq.orders import Intake, Judgement

USUALLY_UNFAMILIAR = 0.15
"""Of a slide's tiles, at most. The model's limits put almost none of its training tiles here."""
_LATEST = 20
_FEWEST = 3


def unfamiliarity(intake: Intake, scanner: str, model_sha256: str | None, new: Sequence[Judgement] = ()) -> str | None:
    """By the median of its latest slides, so that one odd slide stops nothing. Until there are some, by the `new`."""
    judged = [*new, *(scan.facts for scan in intake.latest_judged(scanner, _LATEST - len(new)))]
    shares = [j.unfamiliar_share for j in judged if j.model_sha256 == model_sha256 and j.unfamiliar_share is not None]
    if len(shares) < _FEWEST:
        shares = [each.unfamiliar_share for each in new if each.unfamiliar_share is not None]
    if not shares or (share := median(shares)) <= USUALLY_UNFAMILIAR:
        return None
    return (
        f"The model is unfamiliar with the slides of {scanner}: typically {share:.0%} of their tiles are unlike its "
        "training data. Run pathtool ihc adapt on the manifest that pathtool ihc monitor writes."
    )
