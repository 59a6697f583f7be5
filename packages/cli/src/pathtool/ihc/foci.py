"""Neighbouring ambiguous tiles as foci, and foci as GeoJSON for QuPath."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely

from ihcreq.ensemble import TileOutputs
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
    """By their top tile, the most ambiguous first. A request always points somewhere."""
    probability, slide = outputs.probability, encoded.tiles.slide
    chosen = outputs.ambiguous
    chosen[probability.argmax()] |= at_least_one
    grid = np.zeros(encoded.tiles.share.shape, np.uint8)
    grid[tuple(encoded.positions[chosen].T)] = 1
    labels = cv2.connectedComponents(grid, connectivity=4)[1][tuple(encoded.positions.T)]
    foci = []
    for label in np.unique(labels[chosen]):
        rows = np.flatnonzero(labels == label)
        (top, left), (bottom, right) = (
            np.minimum((encoded.positions[rows] + corner) * encoded.tiles.tiling.tile_um / slide.pixel_um, slide.shape)
            .round(1)
            .T
            for corner in (0, 1)
        )
        outline = shapely.union_all(shapely.box(left, top, right, bottom)).simplify(0)
        best = int(rows[probability[rows].argmax()])
        foci.append(
            Focus(outline, best, len(rows), float(probability[rows].mean()), float(outputs.variance[best] ** 0.5))
        )
    return sorted(foci, key=lambda focus: -probability[focus.top_tile])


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
