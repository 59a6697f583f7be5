"""One slide's `report.html`, and its foci, unseen tissue and maps for other programs."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from ihcreq import Assessment, ResidualAttention, UnfamiliarTile
from pathio import OVERVIEW_MPP, Coverage
from pathtool.encoding.slides import EncodedSlide
from pathtool.encoding.unseen import CAUSES
from pathtool.ihc.foci import FoundFocus, outline_of
from pathtool.ihc.model import IhcModel
from pathtool.pages.images import Picture, jpeg_uri
from pathtool.pages.render import write_page
from pathtool.records import Json
from pathtool.results import SlideResult
from pathtool.results.geojson import annotation, write_annotations
from pathtool.results.kinds import FOCI_FILE, UNSEEN_FILE, Piece
from pathtool.results.layers import write_measurements
from pathtool.results.patch_maps import write_patch_maps

_FOCI_SHOWN = 8
_OVERVIEW_PX = 2400
_FOCUS_UM, _WIDEST_FOCUS_UM, _FOCUS_PX = 384.0, 1024.0, 512
_TISSUE_GREY = 222


@dataclass(frozen=True, eq=False)
class Evidence:
    encoded: EncodedSlide
    assessment: Assessment
    foci: list[FoundFocus]
    coverage: Coverage | None = None

    @property
    def placed_foci(self) -> list[FoundFocus]:
        """Outlines are in the slide's pixels, so there are none without their size."""
        return self.foci if self.encoded.slide.mpp else []

    def pieces(self, scored: bool) -> tuple[Piece, ...]:
        """Those with any window."""
        encoded, numbers, pieces = self.encoded, self.encoded.tiles.pieces, []
        assert encoded.grid is not None
        assert self.coverage is not None
        assert numbers is not None
        pixels = np.bincount(encoded.grid.tissue.pieces[self.coverage.assessed], minlength=int(numbers.max()) + 1)
        for number in np.unique(numbers[numbers > 0]).tolist():
            centres, score = encoded.centres_um[numbers == number], self.assessment.piece_scores.get(number)
            middle = centres[np.abs(centres - centres.mean(0)).sum(1).argmin()]
            y, x = (middle / encoded.slide.pixel_um).round().astype(int).tolist()
            area = round(float(pixels[number]) * (OVERVIEW_MPP / 1000) ** 2, 4)
            pieces.append(Piece(number=number, score=score if scored else None, assessed_mm2=area, x=x, y=y))
        return tuple(pieces)


@dataclass(frozen=True)
class CloseUp:
    focus: FoundFocus
    uri: str
    side_um: float
    saliency: str | None = None


def write_report(folder: Path, result: SlideResult, evidence: Evidence | None, model: IhcModel) -> None:
    """The overview is drawn from the scan's own pixels, so it never holds the slide's label image."""
    picture, close_ups = None, []
    if evidence:
        encoded, outputs, shown = evidence.encoded, evidence.assessment.outputs, evidence.foci[:_FOCI_SHOWN]
        maps = {}
        if result.score is not None:
            spread = outputs.variance**0.5
            write_patch_maps(
                folder, encoded.step_um, encoded.centres_um, probability=outputs.probability, uncertainty=spread
            )
            write_measurements(result.at(folder))
            # A standard deviation of 0.25 is members as far apart as 0.2 and 0.8.
            maps = {"Ambiguity": outputs.probability, "Uncertainty": (spread / 0.25).clip(0, 1)}
        masks = evidence.coverage.unseen if evidence.coverage else {}
        unseen = {cause: outline_of(mask, encoded.slide.pixel_um) for cause, mask in masks.items()}
        if unseen:
            write_annotations(folder / UNSEEN_FILE, map(_unseen, unseen, unseen.values()))
        rgb, mpp, origin = _overview(encoded)
        picture = Picture(rgb, mpp, encoded.centres_um - origin - encoded.step_um / 2, encoded.step_um, maps, [])

        def placed(geometry: shapely.Geometry) -> shapely.Geometry:
            return shapely.transform(geometry, lambda xy: xy * (encoded.slide.mpp or (1, 1))[::-1] - origin[::-1])

        picture.marked = [picture.region(placed(focus.outline)) for focus in shown]
        picture.hatched = {CAUSES[cause].words: picture.region(placed(shape)) for cause, shape in unseen.items()}
        if len(result.pieces) > 1:
            picture.labels = {str(p.number): picture.region(placed(shapely.Point(p.x, p.y))) for p in result.pieces}
        close_ups = [_close_up(focus, encoded, model) for focus in shown if encoded.grid]
    foci = evidence.placed_foci if evidence else []
    write_annotations(folder / FOCI_FILE, (focus.annotation(rank) for rank, focus in enumerate(foci, 1)))
    write_page(
        folder / "report.html",
        "ihc.html",
        result=result,
        card=model.card,
        picture=picture,
        foci=close_ups,
        strange=_strange(evidence) if evidence else [],
        causes=CAUSES,
        ambiguous=bool(evidence and evidence.assessment.outputs.ambiguous.any()),
    )


def _unseen(cause: str, outline: shapely.Geometry) -> Json:
    return annotation(shapely.geometry.mapping(outline), "Unseen", (90, 90, 90), name=f"Unseen: {CAUSES[cause].words}")


def _overview(encoded: EncodedSlide) -> tuple[NDArray[np.uint8], float, NDArray[np.float64]]:
    """The picture, its pixel size, and where its corner lies on the slide."""
    corners, side = encoded.centres_um - encoded.side_um / 2, encoded.side_um
    if encoded.grid:
        mpp = float(np.clip(encoded.slide.size_um.max() / _OVERVIEW_PX, 1.0, OVERVIEW_MPP))
        return encoded.grid.tissue.overview if mpp == OVERVIEW_MPP else encoded.slide.overview(mpp), mpp, np.zeros(2)
    # There are no pixels to show, so the tiles stand for the tissue.
    corners = corners - (origin := corners.min(axis=0))
    mpp = float((corners.max() + side) / _OVERVIEW_PX)
    rgb = np.full((*np.ceil((corners.max(axis=0) + side) / mpp).astype(int), 3), 255, np.uint8)
    for top, left, bottom, right in np.round(np.hstack([corners, corners + side]) / mpp).astype(int).tolist():
        rgb[top:bottom, left:right] = _TISSUE_GREY
    return rgb, mpp, origin


def _strange(evidence: Evidence) -> list[tuple[UnfamiliarTile, str]]:
    """The windows that are least like training's, with their pictures."""
    encoded, why = evidence.encoded, evidence.assessment.why_unfamiliar
    if not (why and encoded.grid):
        return []
    corners = encoded.centres_um[[tile.index for tile in why.tiles]] - encoded.side_um / 2
    pictures = (encoded.slide.read((y, x), (_FOCUS_PX, _FOCUS_PX), encoded.side_um / _FOCUS_PX) for y, x in corners)
    return list(zip(why.tiles, map(jpeg_uri, pictures), strict=True))


def _close_up(focus: FoundFocus, encoded: EncodedSlide, model: IhcModel) -> CloseUp:
    ensemble = model.requester.ensemble
    kind = ensemble.kind
    centre = encoded.centres_um[focus.top_tile]
    box = np.reshape(focus.outline.bounds, (2, 2))[:, ::-1] * encoded.slide.pixel_um
    if isinstance(kind, ResidualAttention):
        side_um = kind.side_um
    elif (side_um := max(_FOCUS_UM, float(np.ceil(np.ptp(box, axis=0).max() / 64) * 64))) <= _WIDEST_FOCUS_UM:
        centre = box.mean(0)
    else:
        side_um = _WIDEST_FOCUS_UM
    top, left = centre - side_um / 2
    rgb = encoded.slide.read((top, left), (_FOCUS_PX, _FOCUS_PX), side_um / _FOCUS_PX)
    if not isinstance(kind, ResidualAttention):
        return CloseUp(focus, jpeg_uri(rgb), side_um)
    strength = cv2.resize(kind.saliency(ensemble.networks, encoded.tiles, focus.top_tile), rgb.shape[:2])[..., None]
    pale = 127 + rgb.mean(2, keepdims=True) / 2
    saliency = (pale + strength * (np.array([0, 90, 200]) - pale)).astype(np.uint8)
    return CloseUp(focus, jpeg_uri(rgb), side_um, jpeg_uri(saliency))
