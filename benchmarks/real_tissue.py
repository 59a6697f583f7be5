"""Encoder, layer, window, colour treatment and head on three laboratories' prostate tissue, as a Markdown table.

Each row changes one thing in the default. A figure is an AUC, with the 95% interval of its difference from the
default's, from resampling the source patches.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ihcreq import Examples, Heads, Runtime, Tiles, TrainingSet, Variation
from mil3d.metrics import Bootstrap
from real_tissue_cells import HALVES, Encoding, Tissues, Window
from real_tissue_pictures import INPUTS, mean_auc
from workspace import workspace

FOLDS, REPEATS = 5, 3


def kernel_head(positive, negative, kind=Heads(tiles=1500)):  # noqa: B008
    examples = [Examples([(Tiles(rows), np.arange(len(rows)))]) for rows in map(np.vstack, (positive, negative))]
    network = kind.train(TrainingSet(*examples, Variation.fit(np.vstack(negative)), ""), 0, Runtime())
    return lambda rows: kind.logits([network], Tiles(rows))[0]


def narrow_head(positive, negative):
    return kernel_head(positive, negative, Heads(tiles=1500, penalty=3, reach=1))


def linear_head(positive, negative):
    rows = np.vstack([*positive, *negative])
    regression = LogisticRegression(C=10 / len(rows), class_weight="balanced", max_iter=500)
    model = make_pipeline(StandardScaler(), regression).fit(rows, np.arange(len(rows)) < sum(map(len, positive)))
    return model.decision_function


@dataclass(frozen=True)
class Choice:
    encoding: Encoding = Encoding()  # noqa: RUF009
    stages: tuple[int, ...] = (1, 2)
    window: Window = Window()  # noqa: RUF009
    head: object = kernel_head
    also_trained_on: str | None = None
    tested_on: str | None = None
    """These two are colour treatments."""


RGB, RESNET50 = Encoding(colour="rgb"), Encoding("resnet50.tv_in1k", 224, "rgb")
DINO = Encoding("vit_small_patch14_dinov2.lvd142m", 224, "rgb")
CHOICES = {
    "The default": Choice(),
    "Stage 2 alone": Choice(stages=(1,)),
    "Stage 3 alone": Choice(stages=(2,)),
    "Windows of 128 um": Choice(window=Window(128, rim=1)),
    "Windows of 160 um": Choice(window=Window(160, rim=1)),
    "Windows with an even rim": Choice(window=Window(rim=1)),
    "Windows of 256 um": Choice(window=Window(256, rim=1)),
    "A stride of 32 um": Choice(window=Window(stride_um=32)),
    "A linear head": Choice(head=linear_head),
    "A narrower kernel": Choice(head=narrow_head),
    "Grey": Choice(Encoding(colour="grey")),
    "Macenko": Choice(Encoding(colour="macenko")),
    "Plain colour": Choice(RGB),
    "Plain, with stain augmentation": Choice(RGB, also_trained_on="jittered"),
    "Plain, at 384 px": Choice(replace(RGB, tile_px=384)),
    "Plain, a1_in1k weights": Choice(replace(RGB, network="resnet18.a1_in1k")),
    "Plain, DINOv2-small, block 8": Choice(DINO, (1,)),
    "Plain, DINOv2-small, block 12": Choice(DINO, (2,)),
    "Plain, ResNet50 stage 3": Choice(RESNET50, (2,)),
    "The same on tiles, narrower kernel": Choice(RESNET50, (2,), Window(256, 256, 1), narrow_head),
    "Tested restained: the default": Choice(tested_on="jittered+balanced"),
    "Tested restained: grey": Choice(Encoding(colour="grey"), tested_on="jittered+grey"),
    "Tested restained: Macenko": Choice(Encoding(colour="macenko"), tested_on="jittered+macenko"),
    "Tested restained: plain": Choice(RGB, tested_on="jittered"),
}


class Trial:
    """One choice on every task. `columns` holds (task, source of the sample, truth, score) rows."""

    def __init__(self, tissues, choice):
        def windows(colour):
            cells = tissues.cells(replace(choice.encoding, colour=colour), choice.stages)
            return {key: list(map(choice.window, pictures)) for key, pictures in cells.items()}

        self.tissues, self.choice, self.columns = tissues, choice, defaultdict(list)
        self.training = [windows(colour) for colour in (choice.encoding.colour, choice.also_trained_on) if colour]
        self.test = windows(choice.tested_on) if choice.tested_on else self.training[0]
        self.within("Benign or 3", "A", [0])
        self.within("3 or 4 and 5", "A", [4, 5])
        self.within("Second laboratory", "B", [0])
        heads = {"A": self.fit("A", [3, 4, 5], [0]), "B": self.fit("B", [3], [0])}
        self.score("Across", heads["A"], "B", [0])
        self.score("Across", heads["B"], "A", [0])
        for lab, head in heads.items():
            self.biopsy(lab, head)
        for lab, half in HALVES:
            head = self.fit_foci(lab, half)
            self.foci("Small foci", head, lab, 1 - half)
            self.foci("Foci across", head, "B" if lab == "A" else "A", half)

    def fit(self, lab, positive, negative, left_out=None):
        def of(grades):
            own = [windows[lab, grade] for windows in self.training for grade in grades]
            return [rows for run in own for n, rows in enumerate(run) if n * FOLDS // len(run) != left_out]

        return self.choice.head(of(positive), of(negative))

    def within(self, column, lab, negative):
        for fold in range(FOLDS):
            self.score(column, self.fit(lab, [3], negative, fold), lab, negative, fold)

    def score(self, column, head, lab, negative, fold=None):
        for grade in (3, *negative):
            run = self.test[lab, grade]
            self.columns[column] += [
                (lab, f"{lab} {grade} {n}", grade == 3, head(rows).mean())
                for n, rows in enumerate(run)
                if fold in (None, n * FOLDS // len(run))
            ]

    def biopsy(self, lab, head):
        """Squares of 128 um that are mostly cancer, against those with none. Each takes its nearest window's score."""
        squares, tissues = Window(128, 128, 1), self.tissues
        centres, cancer = squares.centres_um(tissues.cancer), squares(tissues.cancer)[:, 0]
        nearest = KDTree(self.choice.window.centres_um(tissues.cancer)).query(centres)[1]
        scores = head(self.test["biopsy"][0])[nearest]
        used = np.flatnonzero((squares(tissues.glass)[:, 0] < 0.5) & ((cancer > 0.5) | (cancer < 0.05)))
        self.columns["To the biopsy"] += [(lab, str(centres[n] // 256), cancer[n] > 0.5, scores[n]) for n in used]

    def fit_foci(self, lab, half):
        held = [self.choice.window(disc)[:, 0] for disc in self.tissues.foci[lab, half][1::2]]
        runs = [windows[lab, "fields", half] for windows in self.training]
        foci = [rows[own >= 0.75 * own.max()] for run in runs for rows, own in zip(run[1::2], held, strict=True)]
        return self.choice.head(foci, [rows for run in runs for rows in run[::2]])

    def foci(self, column, head, lab, half):
        """A slide is one field and two benign ones, and scores as its top window."""
        tops = np.array([head(rows).max() for rows in self.test[lab, "fields", half]])
        random, sources = np.random.default_rng(0), len(self.tissues.patches[lab][3])
        self.columns[column] += [
            (f"{lab}{half}", f"{lab}{half} {n % sources}", n % 2, max(tops[n], *random.choice(tops[::2], 2)))
            for n in list(range(len(tops))) * REPEATS
        ]


def figure(rows, default):
    tasks, sources, truth, scores = zip(*rows, strict=True)
    bootstrap, statistic = Bootstrap(truth, sources, resamples=500), mean_auc(tasks)
    value, low, high = bootstrap.estimate(statistic, scores)
    if rows is default:
        return f"{value:.3f} ({low:.2f} to {high:.2f})"
    _, low, high = bootstrap.difference(statistic, scores, [row[3] for row in default])
    return f"{value:.3f} ({low:+.2f}, {high:+.2f})"


if __name__ == "__main__":
    with workspace(__doc__, **INPUTS) as (folder, given):
        tissues, default = Tissues(folder, given.first, given.second, given.biopsy), None
        for name, choice in CHOICES.items():
            columns = Trial(tissues, choice).columns
            if default is None:
                default = columns
                print(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
            print(f"| {name} | {' | '.join(figure(columns[key], default[key]) for key in columns)} |", flush=True)
