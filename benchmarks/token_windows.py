"""How should a transformer score a focus that the borders of tiles cut?

    python benchmarks/token_windows.py FOLDER

FOLDER has Benign/ and Gleason3/, real patches at 0.5 um a pixel. A field is 2 x 2 tiles of benign patches, with a disc
blended in at random: cancer or, in a control, other benign tissue. The labels are constructed, the classifier linear.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pathfeat import load_encoder

FIELDS, WIDTH = 70, 384
encoder, random = load_encoder("dinov2-small", cells=4), np.random.default_rng(0)


def field(benign, inserted):
    """For each way of scoring, its squares' features, and which square is nearest to the disc."""
    side = len(benign[0])

    def draw(patches):
        return np.rot90(patches[random.integers(len(patches))], random.integers(4))

    across = -(-512 // side)
    rgb = np.vstack([np.hstack([draw(benign) for _ in range(across)]) for _ in range(across)])[:512, :512]
    disc = np.clip((min(side, 200) / 2 - np.hypot(*(np.indices((side, side)) - side / 2))) / 10, 0, 1)[..., None]
    y, x = random.integers(512 - side, size=2)
    rgb[y : y + side, x : x + side] = disc * draw(inserted) + (1 - disc) * rgb[y : y + side, x : x + side]
    cells = encoder.encode(sliding_window_view(rgb, (256, 256, 3))[::128, ::128].reshape(9, 256, 256, 3))
    overlapping = cells.reshape(3, 3, 4, 4, -1)
    joined = overlapping[::2, ::2].swapaxes(1, 2).reshape(8, 8, -1)
    ways = {
        "class token of each tile": (overlapping[::2, ::2, 0, 0, :WIDTH], 128, 256),
        "class token, tiles overlapping by half": (overlapping[:, :, 0, 0, :WIDTH], 128, 128),
        "windows of 192 um from tokens": (sliding_window_view(joined, (3, 3), (0, 1)).mean((3, 4)), 96, 64),
    }
    found = {}
    for name, (features, first, step) in ways.items():
        centres = first + step * np.indices(features.shape[:2]).reshape(2, -1).T
        found[name] = features.reshape(len(centres), -1), np.hypot(*(centres - (y, x) - side / 2).T).argmin()
    return found


# Neighbouring numbers come from one core, so the halves are the low and the high numbers.
files = [sorted((Path(sys.argv[1]) / kind).iterdir(), key=lambda f: int(f.stem[2:])) for kind in ("Benign", "Gleason3")]
benign, cancer = ([np.asarray(Image.open(file).convert("RGB").reduce(2)) for file in kind] for kind in files)
labels = np.arange(FIELDS) % 2
halves = [[field(benign[h], (benign, cancer)[label][h]) for label in labels] for h in (np.s_[:25], np.s_[25:])]
for name in halves[0][0]:
    aucs = []
    for training, test in (halves, halves[::-1]):
        positive = np.stack([found[name][0][found[name][1]] for found in training[1::2]])
        negative = np.vstack([found[name][0] for found in training[::2]])
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000))
        model.fit(np.vstack([positive, negative]), np.repeat([1, 0], [len(positive), len(negative)]))
        aucs.append(roc_auc_score(labels, [model.decision_function(found[name][0]).max() for found in test]))
    print(f"{name}: AUC {aucs[0]:.2f} and, with the halves exchanged, {aucs[1]:.2f}")
