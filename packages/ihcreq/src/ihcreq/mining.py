"""Stand-ins for outlines, found by multiple-instance learning from the slide labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ihcreq.slides import LabelledSlide, Tiles
from ihcreq.variation import Variation

_SHARES = (0.5, 0.25, 0.1, 0.03, 0.0)
"""The part of each bag that is still suspected, round by round."""
_KEPT = 3


def likely_foci(slides: Sequence[LabelledSlide], variation: Variation) -> list[tuple[Tiles, NDArray[np.intp]]]:
    """For each requested slide without outlines, the few tiles least like control tissue, in a way that recurs.

    At first every tile of such a slide is suspected. Each round, a linear discriminant separates the suspects
    from control tiles, and the best of each slide remain. A slide is judged by the other patients' suspects
    alone, or it would only confirm its own.
    """
    bags = [slide for slide in slides if slide.requested and not slide.foci]
    if not bags:
        return []
    outlined = [(slide.patient, focus.features.mean(0)) for slide in slides if slide.requested for focus in slide.foci]
    owners = np.array([slide.patient for slide in bags] + [patient for patient, _ in outlined])
    suspects = [np.arange(len(slide.tiles)) for slide in bags]
    for kept in _SHARES:
        means = [slide.tiles.features[rows].mean(0) for slide, rows in zip(bags, suspects, strict=True)]
        directions = variation.towards(np.array(means + [mean for _, mean in outlined]))
        for number, slide in enumerate(bags):
            others = directions[owners != slide.patient]
            direction = (others if len(others) else directions).mean(0)
            order = np.argsort(-(slide.tiles.features @ direction), kind="stable")
            suspects[number] = order[: max(_KEPT, round(kept * len(order)))]
    return [(slide.tiles, rows) for slide, rows in zip(bags, suspects, strict=True)]
