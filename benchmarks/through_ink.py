"""Decisions on slides of real patches, with and without a simulated blue stroke right across the focus."""

import json
from collections import Counter

import cv2
import numpy as np
import shapely

import pathtool
from gleason_slides import MPP, write_cohort
from pathio import open_slide, write_pyramid
from workspace import workspace

INK = np.array([0.24, 0.40, 0.83], np.float32)
"""The median share of red, green and blue that real blue strokes on glass let through."""
SLIDES, LENGTH_PX, WIDTH_PX = 40, round(2800 / MPP), round(450 / MPP)


def with_stroke(rgb, middle_px, random):
    """The ink's thickness varies by about a fifth over 80 um."""
    tall = np.pad(rgb, [(0, LENGTH_PX - len(rgb)), (0, 0), (0, 0)], constant_values=245)
    mottle = cv2.resize(random.normal(1, 0.2, (35, 22)).astype(np.float32), tall.shape[1::-1])
    across = ((WIDTH_PX / 2 - np.abs(np.arange(tall.shape[1], dtype=np.float32) - middle_px)) / 80).clip(0, 1)
    under = across > 0
    tall[:, under] = tall[:, under] * INK ** (mottle[:, under] * across[under]).clip(0)[..., np.newaxis]
    return tall


with workspace(__doc__, patches="a folder of Benign, Gleason3 and Gleason5 patches") as (folder, given):
    compute, random = pathtool.Compute(cache=folder / "cache"), np.random.default_rng(0)
    for half, name in enumerate(("train", "clean")):
        write_cohort(given.patches, folder / name, half, SLIDES)
    model = pathtool.train_ihc(folder / "train/with.csv", folder / "model", compute=compute, overwrite=True)
    (folder / "inked").mkdir(exist_ok=True)
    for path in sorted(folder.glob("clean/*.tiff")):
        with open_slide(path) as slide:
            rgb, outline = slide.overview(MPP), path.with_suffix(".geojson")
        focus = outline.exists() and shapely.geometry.shape(json.loads(outline.read_text())["geometry"])
        middle = focus.centroid.x if focus else random.uniform(0.2, 0.8) * rgb.shape[1]
        write_pyramid(folder / "inked" / path.name, with_stroke(rgb, middle, random), MPP)
    truth, runs = np.arange(SLIDES) % 2, []
    for name in ("clean", "inked"):
        done = pathtool.run_ihc(
            sorted(folder.glob(f"{name}/*.tiff")), model, folder / f"out-{name}", overwrite=True
        ).done
        runs.append([result.decision for result in done.values()])
    for (has_focus, clean, inked), count in sorted(Counter(zip(truth, *runs, strict=True)).items()):
        print(f"{'with' if has_focus else 'without'} a focus, {clean} then {inked}: {count}")
