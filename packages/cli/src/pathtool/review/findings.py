"""What a model said of a scan, as the page shows it. A blind review uses none of this."""

import hashlib
import json
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pathtool.encoding.unseen import CAUSES
from pathtool.pages.images import data_uri
from pathtool.records import Json
from pathtool.results import SlideResult, VolumeResult
from pathtool.results.core_view import along_core
from pathtool.results.patch_maps import read_patch_maps
from pathtool.results.result import Outcome
from pathtool.review.images import Images
from pathtool.review.scans import Scan
from pathtool.review.tiles import close_up

_GROUND, _TISSUE, _RISK = np.array([(0x17, 0x13, 0x1F), (0x6A, 0x61, 0x80), (0xFF, 0x5C, 0x9F)], float)
_CORE_ROWS = 80
_MAPS = ("patch_um", "y_um", "x_um", "attention", "probability", "uncertainty")


@dataclass(frozen=True)
class ShownFocus:
    id: str
    """Its outline's, which another model's focus may share."""
    outline: Json
    probability: float
    uncertainty: float


@dataclass(frozen=True)
class Unseen:
    words: str
    remedy: str
    mm2: float
    outline: Json


@dataclass(frozen=True)
class SlideFindings:
    outcome: Outcome
    score: float | None
    threshold: float | None
    foci: list[ShownFocus]
    unseen: list[Unseen]


@dataclass(frozen=True)
class ShownSection:
    slice: int
    depth_um: float
    risk: float
    grazing: bool
    stored: bool


@dataclass(frozen=True)
class VolumeFindings:
    chosen: list[ShownSection]
    profile: dict[str, object]
    """`Profile`, by column."""


@dataclass(frozen=True)
class ShownCore:
    """The biopsy from its side."""

    axis: str
    length_um: float
    depths_um: tuple[float, float]
    """Of the first slice and the last."""
    slices: int
    chosen: list[int]
    picture: str


Findings = SlideFindings | VolumeFindings


def findings_of(scan: Scan) -> Findings | None:
    if isinstance(result := scan.result, SlideResult):
        unseen = [
            Unseen(CAUSES[cause].words, CAUSES[cause].remedy, result.unseen_mm2[cause], outline)
            for cause, outline in result.unseen_outlines().items()
        ]
        return SlideFindings(result.outcome, result.urgency, result.threshold, proposed_foci(scan), unseen)
    if isinstance(result, VolumeResult) and not result.is_provisional:
        chosen = [
            ShownSection(s.slice, s.depth_um, s.risk, s.grazing, bool(scan.stored_section(s.slice)))
            for s in result.selected
        ]
        return VolumeFindings(chosen, dict(result.profile()))
    return None


def proposed_foci(scan: Scan) -> list[ShownFocus]:
    if not isinstance(scan.result, SlideResult):
        return []
    return [
        ShownFocus(hashlib.sha256(json.dumps(outline).encode()).hexdigest()[:16], outline, f.probability, f.uncertainty)
        for f, outline in zip(scan.result.foci, scan.result.outlines(), strict=True)
    ]


def core_of(scan: Scan) -> ShownCore | None:
    if not isinstance(scan.result, VolumeResult) or not (view := along_core(scan.result)):
        return None
    # Shrunk by the browser, a thin layer of high risk could fall between two rows of the screen.
    starts = np.unique(np.linspace(0, len(view.risk), _CORE_ROWS, endpoint=False).astype(int))
    tissue, risk = (np.maximum.reduceat(values, starts) for values in (view.tissue, view.risk))
    rgb = replace(view, tissue=tissue, risk=risk).painted(_GROUND, _TISSUE, _RISK)
    png = cv2.imencode(".png", rgb[..., ::-1].clip(0, 255).astype(np.uint8))[1].tobytes()
    (slices, steps), depths = view.tissue.shape, (float(view.depths_um[0]), float(view.depths_um[-1]))
    return ShownCore(view.axis, steps * view.step_um, depths, slices, scan.chosen, data_uri("image/png", png))


def patch_values(scan: Scan, index: int) -> dict[str, object]:
    maps = read_patch_maps(scan.result.folder, index)
    return {name: maps[name].astype(float).round(4).tolist() for name in _MAPS if name in maps}


def finding_picture(images: Images, scan: Scan, rank: int) -> bytes:
    """A focus, or the most attended patch of a chosen section."""
    if isinstance(scan.result, SlideResult):
        focus, slide = scan.result.foci[rank], images.unchanged_slide(scan)
        size_um = slide.pixel_um * (focus.height, focus.width)
        centre_um, side_um = slide.pixel_um * (focus.y, focus.x) + size_um / 2, np.clip(size_um.max(), 192, 1000)
        return close_up(slide, centre_um, side_um)
    index = scan.chosen[rank]
    if not (file := scan.stored_section(index)):
        raise IndexError(rank)
    slide, patches = images.slide(scan, file), read_patch_maps(scan.result.folder, index)
    if not patches:
        return close_up(slide, slide.size_um / 2, slide.size_um.min())
    best = patches["attention"].argmax()
    return close_up(slide, np.array([patches["y_um"][best], patches["x_um"][best]]), float(patches["patch_um"]))
