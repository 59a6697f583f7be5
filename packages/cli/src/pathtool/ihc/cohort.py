"""A manifest's slides, encoded and labelled as ihcreq takes them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import affinity

from ihcreq import LabelledSlide, Reader, Tiles
from pathfeat.foreign import FeatureFile, FeatureKind
from pathio import Annotation, PathioError, open_slide
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.slides import EncodedSlide, SlideEncoder, Unusable
from pathtool.errors import UsageError, worded
from pathtool.ihc.feature_files import load_features
from pathtool.ihc.manifest import Entry

ON_FOCUS = 0.25
"""A tile is on a focus if they share this much of the smaller of the two."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SlideCohort:
    slides: dict[Entry, LabelledSlide] = field(default_factory=dict)
    blurred_share: dict[Entry, float] = field(default_factory=dict)
    unusable: dict[Entry, str] = field(default_factory=dict)
    """Why each of the others cannot be judged."""


def choose_features(entries: Sequence[Entry], recipe: SlideRecipe, compute: Compute) -> SlideEncoder | FeatureKind:
    """The encoder for a table of slides, or the one kind of a table of feature files."""
    if entries[0].signature is None:
        return SlideEncoder(recipe, compute.load(recipe), compute)
    if recipe != SlideRecipe():
        log.warning("The table lists feature files, so the options for encoding slides are not used.")
    return entries[0].signature.kind


@contextmanager
def encode_cohort(entries: Sequence[Entry], encoder: SlideEncoder | FeatureKind, pixels: bool) -> Iterator[SlideCohort]:
    """With `pixels`, the slides stay open, for members that look at them."""
    cohort = SlideCohort()
    if isinstance(encoder, FeatureKind):
        if pixels:
            raise UsageError(f"{entries[0].row.table}: lists feature files, which have no pixels. Give --kind heads.")
        for entry in entries:
            file = load_features(entry.path, entry.mpp)
            cohort.slides[entry], cohort.blurred_share[entry] = _labelled_file(entry, file), file.blurred_share
        yield cohort
        return
    if encoder.compute.scheduler:
        encoder.encode_on_cluster({entry.path: entry.mpp for entry in entries})
    with ExitStack() as kept:
        with encoder.compute.progress("Encoding slides", len(entries)) as advance:
            for entry in entries:
                with ExitStack() as opened:
                    try:
                        slide = opened.enter_context(open_slide(entry.path, entry.mpp))
                        encoded = encoder.encode(encoder.tiles(slide))
                        cohort.slides[entry] = _labelled(
                            entry, encoded, encoder, encoded.tiles.read if pixels else None
                        )
                        cohort.blurred_share[entry] = encoded.blurred_share
                    except (Unusable, PathioError) as error:
                        log.warning("Row %d is left out. %s", entry.row.number, worded(error))
                        cohort.unusable[entry] = worded(error)
                    if pixels:
                        kept.enter_context(opened.pop_all())
                advance(1)
        yield cohort


def _labelled(entry: Entry, encoded: EncodedSlide, encoder: SlideEncoder, read: Reader | None) -> LabelledSlide:
    centres, pixel_um = encoded.tiles.centres_um(encoded.positions), encoded.tiles.slide.pixel_um
    placed = [_place(focus, pixel_um, centres, encoded.tiles.tiling.tile_um) for focus in entry.foci]
    centred = encoder.encode_at(encoded.tiles, np.array([centre for centre, _ in placed])) if placed else np.empty(0)
    foci = [
        Tiles(np.vstack([features, encoded.features[rows]]), np.vstack([centre, centres[rows]]), read)
        for (centre, rows), features in zip(placed, centred, strict=True)
    ]
    return LabelledSlide(Tiles(encoded.features, centres, read), entry.patient, entry.requested, foci)


def _labelled_file(entry: Entry, file: FeatureFile) -> LabelledSlide:
    """No tile can be cut about a focus, so it has the grid's tiles that are on it, or else the nearest."""
    side, foci = file.kind.tile_um, []
    centres = file.corners_um + side / 2
    for focus in entry.foci:
        centre, rows = _place(focus, np.full(2, file.mpp), centres, side)
        distances = np.abs(centres - centre).max(axis=1)
        rows = rows if len(rows) or distances.min() > side else distances.argmin(keepdims=True)
        if len(rows):
            foci.append(Tiles(file.features[rows], centres[rows]))
        else:
            log.warning("Row %d: an outline is left out, as it lies on none of the file's tiles.", entry.row.number)
    return LabelledSlide(Tiles(file.features, centres), entry.patient, entry.requested, foci)


def _place(
    focus: Annotation, pixel_um: NDArray[np.float64], centres: NDArray[np.float64], tile_um: float
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """A point inside the focus, as (y, x) um, and the grid's tiles that are on it."""
    (y_um, x_um), half = pixel_um, tile_um / 2
    shape = affinity.scale(focus.geometry, x_um, y_um, origin=(0, 0))
    shape = shape if shape.area else shape.buffer(1)
    y, x = centres.T
    shared = shapely.area(shapely.intersection(shapely.box(x - half, y - half, x + half, y + half), shape))
    centre = shape.centroid if shape.contains(shape.centroid) else shape.point_on_surface()
    return np.array([centre.y, centre.x]), np.flatnonzero(shared >= ON_FOCUS * min(shape.area, 4 * half**2))
