"""Neighbouring ambiguous tiles as foci, and foci as GeoJSON for QuPath."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ihcreq import TileOutputs
from pathtool.encoding.slides import EncodedSlide


@dataclass(frozen=True)
class Focus:
    outline: shapely.Geometry
    """x, y in full-resolution pixels from the corner of the scanned area, which is QuPath's origin."""
    top_tile: int
    tiles: int
    probability: float
    """The mean over its tiles."""
    uncertainty: float
    """The standard deviation between members, at its top tile."""

    def as_json(self) -> dict[str, Any]:
        left, top, right, bottom = shapely.bounds(self.outline).round().astype(int).tolist()
        figures = {"probability": round(self.probability, 6), "uncertainty": round(self.uncertainty, 6)}
        return figures | {"tiles": self.tiles, "x": left, "y": top, "width": right - left, "height": bottom - top}


def find_foci(encoded: EncodedSlide, outputs: TileOutputs, at_least_one: bool) -> list[Focus]:
    slide, tile_um = encoded.tiles.slide, encoded.tiles.tiling.tile_um
    starts, ends = (np.minimum((encoded.positions + end) * tile_um / slide.pixel_um, slide.shape) for end in (0, 1))
    return join_tiles(starts, ends, outputs, at_least_one)


def join_tiles(
    starts: NDArray[np.float64], ends: NDArray[np.float64], outputs: TileOutputs, at_least_one: bool
) -> list[Focus]:
    """By their top tile, the most ambiguous first. A request always points somewhere. Corners are y, x pixels."""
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
        foci.append(Focus(outline.simplify(0), best, len(own), *figures))
    return sorted(foci, key=lambda focus: (-probability[focus.top_tile], focus.top_tile))


def outputs_as_maps(outputs: TileOutputs) -> dict[str, NDArray[Any]]:
    """From 0 to 1. A standard deviation of 0.25 is members as far apart as 0.2 and 0.8."""
    return {"Ambiguity": outputs.probability, "Uncertainty": (outputs.variance**0.5 / 0.25).clip(0, 1)}


def as_geojson(foci: Sequence[Focus]) -> dict[str, Any]:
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
