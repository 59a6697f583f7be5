"""Neighbouring ambiguous tiles as foci, and foci as GeoJSON for QuPath."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from ihcreq import TileOutputs
from pathtool.encoding.slides import EncodedSlide
from pathtool.records import Json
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

    def record(self) -> Focus:
        left, top, right, bottom = shapely.bounds(self.outline).round().astype(int).tolist()
        box = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        return Focus(
            probability=round(self.probability, 6), uncertainty=round(self.uncertainty, 6), tiles=self.tiles, **box
        )


def find_foci(encoded: EncodedSlide, outputs: TileOutputs, at_least_one: bool) -> list[FoundFocus]:
    """By their top tile, the most ambiguous first. A request always points somewhere."""
    slide, half = encoded.slide, encoded.side_um / 2
    starts, ends = (((encoded.centres_um + end) / (slide.mpp or 1)).clip(0, slide.shape) for end in (-half, half))
    probability, chosen = outputs.probability, outputs.ambiguous
    chosen[probability.argmax()] |= at_least_one
    rows = np.flatnonzero(chosen)
    (top, left), (bottom, right) = (corners[rows].round(1).T for corners in (starts, ends))
    boxes = shapely.box(left, top, np.maximum(right, left + 0.1), np.maximum(bottom, top + 0.1))
    centres, foci = shapely.STRtree(shapely.centroid(boxes)), []
    for outline in shapely.get_parts(shapely.union_all(boxes)):
        own = np.sort(rows[centres.query(outline, predicate="contains")])
        best = int(own[probability[own].argmax()])
        figures = float(probability[own].mean()), float(outputs.variance[best] ** 0.5)
        foci.append(FoundFocus(outline.simplify(0), best, len(own), *figures))
    return sorted(foci, key=lambda focus: (-probability[focus.top_tile], focus.top_tile))


def as_geojson(foci: Sequence[FoundFocus]) -> Json:
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(focus.outline),
            "properties": {
                "objectType": "annotation",
                "name": f"Focus {rank}",
                "classification": {"name": "Ambiguous", "color": [0, 166, 160]},
                "measurements": {"Probability": focus.probability, "Uncertainty": focus.uncertainty},
            },
        }
        for rank, focus in enumerate(foci, 1)
    ]
    return {"type": "FeatureCollection", "features": features}
