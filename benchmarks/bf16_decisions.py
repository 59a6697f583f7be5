"""Does bf16 change a decision? One model, trained in fp32, scores mosaics of real patches in both precisions."""

import numpy as np

from gleason_slides import write_cohort
from pathtool.encoding.recipe import Compute
from pathtool.ihc.model import IhcModel
from pathtool.ihc.run import Requesting
from pathtool.ihc.train import train
from workspace import workspace

with workspace(__doc__, patches="the folders of real patches that gleason_slides.py takes") as (folder, given):
    for half, (name, slides) in enumerate({"train": 30, "test": 60}.items()):
        write_cohort(given.patches, folder / name, half, slides)
    train(folder / "train/with.csv", folder / "model", compute=Compute("cpu", "fp32", folder / "fp32"), overwrite=True)
    scores, decisions = [], []
    for precision in ("fp32", "bf16"):
        model, judged = IhcModel(folder / "model", Compute("cpu", precision, folder / precision)), []
        for path in sorted((folder / "test").glob("*.tiff")):
            with model.open(path, None) as slide:
                judged.append(Requesting(model).judge(slide))
        scores.append([evidence.assessment.score for _, evidence in judged])
        decisions.append([decision.decision for decision, _ in judged])
    moved, requested = np.abs(np.subtract(*scores)), decisions[0].count("request")
    print(f"{np.not_equal(*decisions).sum()} of {len(moved)} decisions changed; fp32 requests {requested}")
    print(f"scores moved by {np.median(moved):.4f} at the median, and by {moved.max():.4f} at most")
