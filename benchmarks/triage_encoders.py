"""Encoders for volumes, on real H&E prostate unmixed into triage's two channels. It is not light-sheet tissue."""

from dataclasses import replace

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mil3d.metrics import Bootstrap, auc
from pathfeat import load_encoder
from pathfeat.catalogue import CATALOGUE
from pathio import Patching, cut_patches
from pathio.biopsy.colour_section import ColourSection
from workspace import workspace

ENCODERS = {
    "resnet50": "resnet50",
    "resnet18": "resnet18",
    "resnet18 at 192 px": replace(CATALOGUE["resnet18"], name="resnet18-192", input_px=192),
    "resnet18 at 128 px": replace(CATALOGUE["resnet18"], name="resnet18-128", input_px=128),
}
CORE = 5
"""Patches have no patient, but neighbouring numbers come from one core, so they are kept together in runs."""


def patch(file):
    """From 0.5 um a pixel, mirrored out to a whole patch, with glass beside it."""
    rgb = np.asarray(Image.open(file).convert("RGB").reduce(2))[:256, :256]
    whole = np.pad(rgb, ((0, 256 - rgb.shape[0]), (0, 256 - rgb.shape[1]), (0, 0)), "symmetric")
    section = np.pad(whole, ((0, 0), (0, 256), (0, 0)), constant_values=250).transpose(2, 0, 1)
    return cut_patches(ColourSection(0, np.ascontiguousarray(section), (1, 1)), Patching()).pixels[0]


def numbered(files):
    return sorted(files, key=lambda file: int("".join(filter(str.isdigit, file.stem[1:]))))


def linear():
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=2000))


def tasks(features, grade, cores):
    """Each task's truth, groups and held-out scores. The second laboratory's grades are -1 (benign) and -2."""
    first, cancer = grade >= 0, (grade > 0) | (grade == -2)
    for name, (among, truth) in {
        "Gleason 4 and 5 against the rest": (first, grade > 3),
        "Gleason 4 and 5 against 3": (grade > 0, grade > 3),
        "Gleason 3 against benign": (first & (grade <= 3), cancer),
    }.items():
        x, y, groups = features[among], truth[among], cores[among]
        folds = GroupKFold(5).split(x, y, groups % 100 * CORE // 10)
        yield name, y, groups, cross_val_predict(linear(), x, y, cv=folds, method="decision_function")
    for name, known in {"first laboratory to second": first, "second laboratory to first": ~first}.items():
        scores = linear().fit(features[known], cancer[known]).decision_function(features[~known])
        yield f"cancer, {name}", cancer[~known], cores[~known], scores


inputs = {"patches": "Arvaniti et al.'s patches, a folder a grade", "second": "another laboratory's b* and c* patches"}
with workspace(__doc__, **inputs) as (_, given):
    kinds = {0: numbered((given.patches / "Benign").iterdir())}
    kinds |= {grade: numbered((given.patches / f"Gleason{grade}").iterdir()) for grade in (3, 4, 5)}
    kinds |= {-1: numbered(given.second.glob("b*")), -2: numbered(given.second.glob("c*"))}
    grades = np.array([grade for grade, files in kinds.items() for _ in files])
    runs = np.array([100 * grade + n // CORE for grade, files in kinds.items() for n in range(len(files))])
    pixels = np.array([patch(file) for files in kinds.values() for file in files])
    reference = {}
    for title, encoder in ENCODERS.items():
        print(title, flush=True)
        for task, truth, groups, scores in tasks(load_encoder(encoder).encode(pixels), grades, runs):
            bootstrap = Bootstrap(truth, groups)
            gain = bootstrap.difference(auc, scores, reference.setdefault(task, scores))
            print(
                f"  {task:36} {bootstrap.estimate(auc, scores).value:.3f}", "{:+.3f} ({:+.3f} to {:+.3f})".format(*gain)
            )
