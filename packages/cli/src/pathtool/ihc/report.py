"""One slide's `report.html` and `patches.npz`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ihcreq import Assessment, ResidualAttention, Tiles
from pathio import OVERVIEW_MPP
from pathtool.batch.patch_maps import write_patch_maps
from pathtool.encoding.slides import EncodedSlide
from pathtool.ihc.foci import Focus, outputs_as_maps
from pathtool.ihc.model import IhcModel
from pathtool.pages.images import Picture, jpeg_uri
from pathtool.pages.render import write_page

FOCI_SHOWN = 8
_OVERVIEW_PX = 2400
_FOCUS_UM, _FOCUS_PX = 384.0, 512


@dataclass(frozen=True, eq=False)
class Evidence:
    encoded: EncodedSlide
    tiles: Tiles
    assessment: Assessment
    foci: list[Focus]


def write_report(path: Path, name: str, result: dict[str, Any], evidence: Evidence | None, model: IhcModel) -> None:
    """The overview is drawn from the scan's own pixels, so it never holds the slide's label image."""
    if evidence and result["score"] is not None:
        encoded, outputs = evidence.encoded, evidence.assessment.outputs
        maps = {"probability": outputs.probability, "uncertainty": outputs.variance**0.5}
        write_patch_maps(path.parent, encoded.tiles.tiling.tile_um, encoded.positions, **maps)
    shown = evidence.foci[:FOCI_SHOWN] if evidence else []
    write_page(
        path,
        "ihc.html",
        name=name,
        result=result,
        card=model.card,
        picture=_overview(evidence, shown, with_maps=result["score"] is not None) if evidence else None,
        foci=[_focus(focus, evidence, model) for focus in shown] if evidence else [],
    )


def write_feature_report(path: Path, name: str, result: dict[str, Any], picture: Picture, model: IhcModel) -> None:
    write_page(path, "ihc.html", name=name, result=result, card=model.card, picture=picture, foci=[])


def _overview(evidence: Evidence, shown: list[Focus], with_maps: bool) -> Picture:
    tiles, outputs = evidence.encoded.tiles, evidence.assessment.outputs
    mpp = float(np.clip(tiles.slide.size_um.max() / _OVERVIEW_PX, 1.0, OVERVIEW_MPP))
    rgb = tiles.tissue.overview if mpp == OVERVIEW_MPP else tiles.slide.overview(mpp)
    maps = outputs_as_maps(outputs)
    corners = evidence.encoded.positions * tiles.tiling.tile_um
    return Picture(rgb, mpp, corners, tiles.tiling.tile_um, maps if with_maps else {}, [f.top_tile for f in shown])


def _focus(focus: Focus, evidence: Evidence, model: IhcModel) -> dict[str, Any]:
    ensemble, encoded = model.requester.ensemble, evidence.encoded
    kind = ensemble.kind
    side_um = kind.side_um if isinstance(kind, ResidualAttention) else _FOCUS_UM
    top, left = encoded.tiles.centres_um(encoded.positions[focus.top_tile]) - side_um / 2
    rgb = encoded.tiles.slide.read((top, left), (_FOCUS_PX, _FOCUS_PX), side_um / _FOCUS_PX)
    view = {"focus": focus, "uri": jpeg_uri(rgb), "side_um": side_um, "saliency": None}
    if isinstance(kind, ResidualAttention):
        strength = cv2.resize(kind.saliency(ensemble.networks, evidence.tiles, focus.top_tile), rgb.shape[:2])[
            ..., None
        ]
        pale = 127 + rgb.mean(2, keepdims=True) / 2
        view["saliency"] = jpeg_uri((pale + strength * (np.array([0, 90, 200]) - pale)).astype(np.uint8))
    return view
