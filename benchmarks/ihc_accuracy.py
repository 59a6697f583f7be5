"""Slide AUC on mosaics of real prostate patches, with and without outlines; and one real biopsy against its mask."""

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from gleason_slides import write_cohort
from pathio import open_slide
from pathio.slide.tissue import OVERVIEW_MPP
from pathtool.cli.console import show_progress
from pathtool.encoding.recipe import Compute
from pathtool.ihc.evaluate import Evaluation
from pathtool.ihc.run import Requesting
from pathtool.ihc.train import train
from real_tissue_pictures import read_biopsy
from workspace import workspace

INPUTS = {
    "patches": "folders Benign, Gleason3 and Gleason5, each of 50 patches of 345 px at 0.5 um (Arvaniti et al. 2018)",
    "biopsy": "a PANDA biopsy, with its _mask.tiff beside it",
}

with workspace(__doc__, **INPUTS) as (folder, given):
    compute = Compute(cache=folder / "cache", progress=show_progress)
    for half, (name, slides) in enumerate({"train": 80, "test": 60}.items()):
        if not (folder / name / "with.csv").exists():
            write_cohort(given.patches, folder / name, half, slides)
    for outlines in ("without", "with"):
        model = train(folder / f"train/{outlines}.csv", folder / outlines, compute=compute, overwrite=True)
        metrics = Evaluation(folder / "test/with.csv", folder / f"test-{outlines}", overwrite=True).test(model)
        simple = ", ".join(f"{name} {row['auc']:.3f}" for name, row in metrics["baselines"].items())
        point = metrics["operating_points"][-1]
        print(f"{outlines} outlines: AUC {metrics['auc']:.3f} {np.round(metrics['auc_ci'], 3)}; {simple}")
        print(f"  focus AUC {metrics['focus']['auc']:.3f}; not assessed {metrics['not_assessed']}")
        print(f"  aim 0.9: sensitivity {point['sensitivity']:.2f}, false positives {point['false_positive_rate']:.2f}")

    with open_slide(given.biopsy) as slide:
        decision, evidence = Requesting(model).judge(slide)
        encoded, grades, scale = evidence.encoded, read_biopsy(given.biopsy)[1], OVERVIEW_MPP / slide.mpp[0]
        corners, side = (encoded.centres_um - encoded.side_um / 2) / slide.pixel_um, encoded.side_um / slide.mpp[0]
    ours = encoded.grid.tissue.mask.astype(np.uint8)
    ours = cv2.resize(ours, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT)
    ours, theirs = ours[: grades.shape[0], : grades.shape[1]] > 0, grades > 0
    print(f"biopsy: {decision}")
    print(f"  tissue Dice {2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()):.3f}")
    print(f"  ours inside the mask: {theirs[ours].mean():.1%}; its cancer inside ours: {ours[grades >= 3].mean():.1%}")
    squares = [grades[y : y + round(side), x : x + round(side)] for y, x in corners.clip(0).astype(int)]
    for name, pattern in {"Gleason 3": (3,), "any cancer": (3, 4, 5)}.items():
        holds = np.array([np.isin(square, pattern).mean() > 0.05 for square in squares])
        area = roc_auc_score(holds, evidence.assessment.outputs.probability)
        print(f"  {name}: in {holds.sum()} of {len(holds)} windows; their AUC {area:.2f}")
