"""A manifest's slides, encoded and labelled as ihcreq takes them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import affinity

from ihcreq import LabelledSlide, Runtime, Tiles
from pathfeat import choose_device
from pathio import Annotation, PathioError
from pathtool.encoding.feature_files import FeatureFiles
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.slides import EncodedSlide, SlideEncoder, SlideSource
from pathtool.encoding.unseen import Account
from pathtool.encoding.usable import Unusable
from pathtool.errors import UsageError, worded
from pathtool.ihc.manifest import Entry
from pathtool.progress import Progress

ON_FOCUS = 0.25
"""A tile is on a focus if they share this much of the smaller of the two."""
NEARLY_BEST = 0.75
"""A window is on a focus if it holds this much of what the best window holds."""
_MOST_CELLS_FOR_PIXELS = 2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SlideCohort:
    slides: dict[Entry, LabelledSlide] = field(default_factory=dict)
    foci: dict[Entry, list[Annotation]] = field(default_factory=dict)
    """The outlines that each slide's foci stand for."""
    accounts: dict[Entry, Account] = field(default_factory=dict)
    unusable: dict[Entry, str] = field(default_factory=dict)
    """Why each of the others cannot be judged."""


def choose_source(entries: Sequence[Entry], recipe: SlideRecipe, compute: Compute, pixels: bool = False) -> SlideSource:
    """The encoder for a table of slides, or the reader for a table of feature files."""
    if entries[0].signature is None:
        if pixels and (recipe.tiling.cells or 1) > _MOST_CELLS_FOR_PIXELS:
            log.info("This kind of member reads every square's pixels anew, so it scores whole tiles, not windows.")
            recipe = replace(recipe, tiling=replace(recipe.tiling, window_um=None, stride_um=None))
        return SlideEncoder(recipe, compute.load(recipe), compute)
    if recipe != SlideRecipe():
        log.warning("The table lists feature files, so the options for encoding slides are not used.")
    return FeatureFiles(entries[0].signature.kind)


@contextmanager
def runtime(compute: Compute, description: str, members: int) -> Iterator[Runtime]:
    """Checkpoints are named by the features of their training tiles, so all cohorts can share one folder."""
    with compute.progress(description, members) as advance:
        yield Runtime(choose_device(compute.device), Path(compute.cache) / "checkpoints", advance)


@contextmanager
def encode_cohort(
    entries: Sequence[Entry], source: SlideSource, progress: Progress, pixels: bool = False
) -> Iterator[SlideCohort]:
    """With `pixels`, the slides stay open, for members that look at them."""
    if pixels and isinstance(source, FeatureFiles):
        raise UsageError(f"{entries[0].row.table}: lists feature files, which have no pixels. Give --kind heads.")
    source.prepare({entry.path: entry.mpp for entry in entries})
    cohort = SlideCohort()
    with ExitStack() as kept:
        with progress("Encoding slides", len(entries)) as advance:
            for entry in entries:
                with ExitStack() as opened:
                    try:
                        encoded = source.encode(opened.enter_context(source.open(entry.path, entry.mpp)))
                        cohort.slides[entry], cohort.foci[entry] = _labelled(entry, encoded, source, pixels)
                        cohort.accounts[entry] = encoded.account
                    except (Unusable, PathioError) as error:
                        log.warning("Row %d is left out. %s", entry.row.number, worded(error))
                        cohort.unusable[entry] = worded(error)
                    if pixels:
                        kept.enter_context(opened.pop_all())
                advance(1)
        yield cohort


def _labelled(
    entry: Entry, encoded: EncodedSlide, source: SlideSource, pixels: bool
) -> tuple[LabelledSlide, list[Annotation]]:
    """A focus has the windows or tiles that are on it. Tiles get one centred on it or, failing that, the nearest."""
    tiles, centres = encoded.tiles if pixels else replace(encoded.tiles, read=None), encoded.centres_um
    if encoded.overlaps:  # A cohort is held in memory, and has 16 windows for each tile.
        tiles = replace(tiles, features=tiles.features.astype(np.float16))
    placed = [_place(focus, encoded) for focus in entry.foci]
    points = [] if encoded.overlaps else [centre for centre, _ in placed]
    centred = source.centred_on(encoded, np.array(points)) if points else None
    foci = {}
    for number, (centre, rows) in enumerate(placed):
        if centred is not None:
            features = np.vstack([centred[number], tiles.features[rows]])
            foci[number] = Tiles(features, np.vstack([centre, centres[rows]]), tiles.read)
        elif len(rows) or (distances := np.abs(centres - centre).max(axis=1)).min() <= encoded.side_um:
            rows = rows if len(rows) else distances.argmin(keepdims=True)
            foci[number] = Tiles(tiles.features[rows], centres[rows], tiles.read)
        else:
            log.warning("Row %d: an outline is left out, as it lies on no tissue that was encoded.", entry.row.number)
    return LabelledSlide(tiles, entry.patient, entry.requested, list(foci.values())), [entry.foci[n] for n in foci]


def _place(focus: Annotation, encoded: EncodedSlide) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """A point inside the focus, as (y, x) um, and the tiles that are on it."""
    (y_um, x_um), half = encoded.slide.pixel_um, encoded.side_um / 2
    shape = affinity.scale(focus.geometry, x_um, y_um, origin=(0, 0))
    shape = shape if shape.area else shape.buffer(1)
    (y, x), (left, top, right, bottom) = encoded.centres_um.T, shape.bounds
    near = np.flatnonzero((left - half < x) & (x < right + half) & (top - half < y) & (y < bottom + half))
    y, x = y[near], x[near]
    shared = shapely.area(shapely.intersection(shapely.box(x - half, y - half, x + half, y + half), shape))
    least = NEARLY_BEST * shared.max(initial=1e-9) if encoded.overlaps else ON_FOCUS * min(shape.area, 4 * half**2)
    centre = shape.centroid if shape.contains(shape.centroid) else shape.point_on_surface()
    return np.array([centre.y, centre.x]), near[shared >= least]
