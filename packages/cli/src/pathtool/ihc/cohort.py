"""A manifest's slides, encoded and labelled as ihcreq takes them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import affinity

from ihcreq.slides import LabelledSlide, Reader, Tiles
from pathio import Annotation, PathioError, open_slide
from pathtool.encoding.slides import EncodedSlide, SlideEncoder, Unusable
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


@contextmanager
def encode_cohort(entries: Sequence[Entry], encoder: SlideEncoder, pixels: bool) -> Iterator[SlideCohort]:
    """With `pixels`, the slides stay open, for members that look at them."""
    cohort = SlideCohort()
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
                        log.warning("Row %d is left out. %s", entry.row.number, error)
                        cohort.unusable[entry] = str(error)
                    if pixels:
                        kept.enter_context(opened.pop_all())
                advance(1)
        yield cohort


def _labelled(entry: Entry, encoded: EncodedSlide, encoder: SlideEncoder, read: Reader | None) -> LabelledSlide:
    centres = encoded.tiles.centres_um(encoded.positions)
    placed = [_place(focus, encoded, centres) for focus in entry.foci]
    centred = encoder.encode_at(encoded.tiles, np.array([centre for centre, _ in placed])) if placed else np.empty(0)
    foci = [
        Tiles(np.vstack([features, encoded.features[rows]]), np.vstack([centre, centres[rows]]), read)
        for (centre, rows), features in zip(placed, centred, strict=True)
    ]
    return LabelledSlide(Tiles(encoded.features, centres, read), entry.patient, entry.requested, foci)


def _place(
    focus: Annotation, encoded: EncodedSlide, centres: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """A point inside the focus, as (y, x) um, and the grid's tiles that are on it."""
    (y_um, x_um), half = encoded.tiles.slide.pixel_um, encoded.tiles.tiling.tile_um / 2
    shape = affinity.scale(focus.geometry, x_um, y_um, origin=(0, 0))
    shape = shape if shape.area else shape.buffer(1)
    y, x = centres.T
    shared = shapely.area(shapely.intersection(shapely.box(x - half, y - half, x + half, y + half), shape))
    centre = shape.centroid if shape.contains(shape.centroid) else shape.point_on_surface()
    return np.array([centre.y, centre.x]), np.flatnonzero(shared >= ON_FOCUS * min(shape.area, 4 * half**2))
