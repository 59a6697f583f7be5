"""Neighbouring ambiguous windows as foci, and a mask as an outline."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import mapping

from ihcreq import TileOutputs
from pathio import OVERVIEW_MPP, outline
from pathtool.encoding.slides import EncodedSlide
from pathtool.records import Json
from pathtool.results.geojson import annotation
from pathtool.results.kinds import Focus


@dataclass(frozen=True)
class FoundFocus:
    outline: shapely.Geometry
    """x, y in full-resolution pixels from the corner of the scanned area, which is QuPath's origin."""
    top_tile: int
    tiles: int
    probability: float
    """The mean over its tiles."""
    uncertainty: float
    """The standard deviation between members, at its top tile."""
    piece: int | None

    def annotation(self, rank: int) -> Json:
        measured = {"Probability": self.probability, "Uncertainty": self.uncertainty}
        return annotation(
            mapping(self.outline), "Ambiguous", (0, 166, 160), name=f"Focus {rank}", measurements=measured
        )

    def record(self) -> Focus:
        left, top, right, bottom = shapely.bounds(self.outline).round().astype(int).tolist()
        box = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        return Focus(
            probability=round(self.probability, 6),
            uncertainty=round(self.uncertainty, 6),
            tiles=self.tiles,
            piece=self.piece,
            **box,
        )


def find_foci(encoded: EncodedSlide, outputs: TileOutputs, at_least_one: bool) -> list[FoundFocus]:
    """By their top tile, the most ambiguous first. A request always points somewhere."""
    # A window is still ambiguous when a focus has slipped half a step out of it, so all of it would be too much.
    slide, half = encoded.slide, max(encoded.step_um, encoded.side_um - encoded.step_um) / 2
    starts, ends = (((encoded.centres_um + end) / (slide.mpp or 1)).clip(0, slide.shape) for end in (-half, half))
    probability, chosen = outputs.probability, outputs.ambiguous
    chosen[probability.argmax()] |= at_least_one
    rows = np.flatnonzero(chosen)
    (top, left), (bottom, right) = (corners[rows].round(1).T for corners in (starts, ends))
    boxes = shapely.box(left, top, np.maximum(right, left + 0.1), np.maximum(bottom, top + 0.1))
    centres, foci = shapely.STRtree(shapely.centroid(boxes)), []
    for joined in shapely.get_parts(shapely.union_all(boxes)):
        own = np.sort(rows[centres.query(joined, predicate="contains")])
        best = int(own[probability[own].argmax()])
        figures = float(probability[own].mean()), float(outputs.variance[best] ** 0.5)
        piece = None if encoded.tiles.pieces is None else int(encoded.tiles.pieces[best]) or None
        foci.append(FoundFocus(joined.simplify(0), best, len(own), *figures, piece))
    return sorted(foci, key=lambda focus: (-probability[focus.top_tile], focus.top_tile))


def outline_of(mask: NDArray[np.bool_], pixel_um: NDArray[np.float64]) -> shapely.Geometry:
    """A mask of the overview, in the same pixels as a focus."""
    contours, family = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [outline((contour[:, 0] + 0.5).tolist()) for contour in contours]
    regions: dict[int, shapely.Geometry] = {}
    for number, parent in enumerate(family[0, :, 3].tolist()):  # A region comes before its holes.
        regions[number if parent < 0 else parent] = rings[number] if parent < 0 else regions[parent] - rings[number]
    # Contours run through the middles of pixels.
    whole = shapely.union_all(shapely.buffer(list(regions.values()), 0.5, cap_style="square", join_style="mitre"))
    return shapely.transform(whole.simplify(0.45), lambda xy: (xy * OVERVIEW_MPP / pixel_um[::-1]).round(1))
