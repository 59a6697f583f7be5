"""The decision on one feature file, and its result folder."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ihcreq import Tiles, decide
from pathfeat.foreign import FeatureFile
from pathtool.ihc.foci import Focus, join_tiles, outputs_as_maps
from pathtool.ihc.model import IhcModel
from pathtool.pages.images import Picture

_MAP_PX = 1600
_TISSUE_GREY = 222


@dataclass(frozen=True)
class FeatureFindings:
    figures: dict[str, Any]
    """For `result.json`."""
    foci: list[Focus]
    """In full-resolution pixels, so there are none without a pixel size."""
    warnings: list[str]
    picture: Picture


def judge_features(file: FeatureFile, model: IhcModel, shown: int) -> FeatureFindings:
    model.check_features(file.path, file.kind)
    corners, side = file.corners_um, file.kind.tile_um
    assessment = model.requester.assess(Tiles(file.features, corners + side / 2))
    decision, outputs = decide(assessment, model.requester.threshold, file.blurred_share), assessment.outputs
    scored, mpp = decision.score is not None, file.mpp or 1.0
    foci = join_tiles(corners / mpp, (corners + side) / mpp, outputs, assessment.request) if scored else []
    warnings = []
    if not (file.kind.encoder and model.card.features and model.card.features.encoder):
        warnings.append("The feature files do not name their encoder. Make sure that it is the one used in training.")
    if foci and not file.mpp:
        warnings.append("The file stores no pixel size, so foci.geojson is empty. Give the slide's with --mpp.")
    figures = asdict(decision) | {
        "tiles": len(corners),
        "tissue_mm2": round(len(corners) * (side / 1000) ** 2, 3),
        "blurred_share": round(file.blurred_share, 4),
        "unfamiliar_share": round(assessment.unfamiliar_share, 4),
    }
    maps = outputs_as_maps(outputs) if scored else {}
    return FeatureFindings(figures, foci if file.mpp else [], warnings, _tile_map(file, maps, foci[:shown]))


def _tile_map(file: FeatureFile, maps: dict[str, Any], foci: list[Focus]) -> Picture:
    """There are no pixels to show, so the tiles stand for the tissue."""
    side = file.kind.tile_um
    corners = file.corners_um - file.corners_um.min(axis=0)
    size_um = corners.max(axis=0) + side
    mpp = float(size_um.max() / _MAP_PX)
    rgb = np.full((*np.ceil(size_um / mpp).astype(int), 3), 255, np.uint8)
    for top, left, bottom, right in np.round(np.hstack([corners, corners + side]) / mpp).astype(int).tolist():
        rgb[top:bottom, left:right] = _TISSUE_GREY
    return Picture(rgb, mpp, corners, side, maps, [focus.top_tile for focus in foci])
