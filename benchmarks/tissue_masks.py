"""How much tissue the mask leaves unseen on slides with pen, its Dice on a biopsy, and its speed."""

import time
from collections import Counter, defaultdict

import cv2
import numpy as np

from pathio import OVERVIEW_MPP, find_slides, find_tissue, open_slide, write_pyramid
from workspace import workspace

inputs = {"pen": "a folder of thumbnails, read at 16 um a pixel", "biopsy": "a PANDA slide, with its `_mask` beside it"}
with workspace(__doc__, **inputs) as (folder, given):
    shares, refused = defaultdict(list), defaultdict(Counter)
    for path in find_slides(given.pen):
        with open_slide(path, 16) as slide:
            tissue = find_tissue(slide)
        for way, coverage in {"as it is": tissue.coverage(), "through ink": tissue.through_ink().coverage()}.items():
            shares[way].append(coverage.unseen_share)
            refused[way].update(["any cause", *coverage.could_hide_focus] if coverage.could_hide_focus else [])
    for way, found in shares.items():
        low, middle, high = np.percentile(found, [0, 50, 100])
        print(f"{len(found)} thumbnails, {way}: a median of {middle:.2%} unseen, from {low:.1%} to {high:.1%}")
        print(f"  could hide a focus: {dict(refused[way])}")

    with open_slide(given.biopsy) as slide, open_slide(given.biopsy.with_stem(f"{given.biopsy.stem}_mask")) as drawn:
        tissue, scale = find_tissue(slide), OVERVIEW_MPP / slide.mpp[0]
        theirs = drawn.reader(0, (0, 0), drawn.shape)[..., 0] > 0
    ours = cv2.resize(tissue.mask.view(np.uint8), None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT)
    ours = ours[: theirs.shape[0], : theirs.shape[1]] > 0
    dice = 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
    print(f"biopsy: Dice {dice:.3f}, {tissue.pieces.max()} pieces, {tissue.coverage().unseen_share:.1%} unseen")

    glass, core = np.full((3125, 6250, 3), 254, np.uint8), np.vstack([tissue.overview] * 4)[:2000]
    for left in range(500, 5300, 400):
        glass[600 : 600 + len(core), left : left + core.shape[1]] = core
    write_pyramid(folder / "cores.tiff", glass, OVERVIEW_MPP)
    with open_slide(folder / "cores.tiff") as slide:
        started = time.perf_counter()
        slide.overview(OVERVIEW_MPP)
        read = time.perf_counter()
        find_tissue(slide)
        print(f"50 x 25 mm, 12 cores: {time.perf_counter() - read:.2f} s, of which reading {read - started:.2f} s")
