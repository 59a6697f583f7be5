"""The learned tissue mask: its folder, and `pathtool ihc segmenter`."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pathfeat import TissueSegmenter, choose_device
from pathio import OVERVIEW_MPP, Slide, find_slides, find_tissue, open_slide, slide_name
from pathtool.encoding.listing import Inputs, as_paths
from pathtool.encoding.recipe import Compute
from pathtool.errors import PathtoolError
from pathtool.files import StrPath, check_replaceable, whole_folder
from pathtool.model_folder import CARD_FILE, Card, read_card

SEGMENTER_FILE = "segmenter.safetensors"


class SegmenterCard(Card):
    job: str = "ihc segmenter"
    slides: int
    learned_from: str
    training_dice: float


def segmenter_file(folder: StrPath) -> Path:
    """The checked weights in a segmenter's folder."""
    read_card(Path(folder), SegmenterCard)
    return Path(folder) / SEGMENTER_FILE


def train_segmenter(
    inputs: Inputs,
    out: StrPath,
    masks: StrPath | None = None,
    compute: Compute | None = None,
    *,
    mpp: float | None = None,
    steps: int = 600,
    seed: int = 0,
    overwrite: bool = False,
) -> SegmenterCard:
    """Learn from the images in `masks` (`<slide>.*` or `<slide>_mask.*`, black for glass), or from the default mask."""
    compute, out = compute or Compute(), Path(out)
    check_replaceable(out, CARD_FILE, overwrite)
    paths = [
        found for path in as_paths(inputs) for found in find_slides(path) if not slide_name(found).endswith("_mask")
    ]
    if not paths:
        raise PathtoolError("Only masks were given. Name the slides, and their masks' folder with --masks.")
    examples = []
    with compute.progress("Reading overviews", len(paths)) as advance:
        for path in paths:
            with open_slide(path, mpp) as slide:
                tissue = find_tissue(slide)
                examples.append(
                    (tissue.overview, _read_mask(slide, Path(masks), tissue.mask.shape) if masks else tissue.mask)
                )
            advance(1)
    if not any(mask.any() for _, mask in examples):
        raise PathtoolError(f"{paths[0]}: has no tissue to learn from, nor has any other slide. Check the masks.")
    with compute.progress("Training the segmenter", steps) as advance:
        model = TissueSegmenter.fit(examples, steps, seed, choose_device(compute.device), advance)
    counts = [((found & mask).sum(), found.sum() + mask.sum()) for rgb, mask in examples for found in [model.mask(rgb)]]
    shared, total = np.sum(counts, axis=0)
    source = "the user's masks" if masks else "the default mask"
    card = SegmenterCard(slides=len(paths), learned_from=source, training_dice=2 * shared / total)
    with whole_folder(out) as folder:
        model.save(folder / SEGMENTER_FILE)
        card.write_in(folder)
    return card


def _read_mask(slide: Slide, folder: Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    name = slide_name(slide.path)
    files = [f for f in find_slides(folder) if slide_name(f) in (name, f"{name}_mask") and not f.samefile(slide.path)]
    if len(files) != 1:
        raise PathtoolError(f"{folder}: has {len(files)} masks for {slide.path.name}. Give one, named {name}_mask.png.")
    with open_slide(files[0]) as image:
        y_um, x_um = slide.size_um / image.shape
        if not 0.95 < y_um / x_um < 1.05:
            raise PathtoolError(f"{files[0]}: is not the shape of its slide. A mask covers all of it, at any scale.")
        # Finer than the overview, so that a label as low as 1 is not averaged away at the edge.
        pixels = replace(image, mpp=(y_um, x_um)).overview(OVERVIEW_MPP / 2)[:-1, :-1]
    return cv2.resize(np.asarray(pixels.any(2), np.float32), shape[::-1], interpolation=cv2.INTER_AREA) > 0.5
