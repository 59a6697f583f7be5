"""Real prostate tissue from three laboratories, and fields that hold a small focus. Those fields are constructed."""

from pathlib import Path

import numpy as np
from PIL import Image

from mil3d.metrics import auc
from pathio import open_slide

MPP = 0.5
"""Of every picture here."""
GRADES = {"Benign": 0, "Gleason3": 3, "Gleason4": 4, "Gleason5": 5}
INPUTS = {
    "first": "folders Benign and Gleason3 to Gleason5, each of 50 patches of 345 px at 0.5 um (Arvaniti et al. 2018)",
    "second": "images/train of Kilichbek/Cancer-Detection-in-Matlab on GitHub: 100 benign and 100 cancer patches",
    "biopsy": "a PANDA biopsy, with its _mask.tiff beside it",
}


def read_run(files) -> list[np.ndarray]:
    """Patches in the order of their numbers. Neighbours come from one core, so a run of them is held out together."""
    ordered = sorted(files, key=lambda file: int("".join(filter(str.isdigit, file.stem))))
    return [np.asarray(Image.open(file).convert("RGB")) for file in ordered]


def read_patches(first: Path, second: Path) -> dict[str, dict[int, list[np.ndarray]]]:
    """By laboratory and Gleason pattern. The second laboratory's cancer has none, and stands under 3."""
    return {
        "A": {grade: read_run((first / name).iterdir()) for name, grade in GRADES.items()},
        "B": {0: read_run(second.glob("b*")), 3: read_run(second.glob("c*"))},
    }


def read_biopsy(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A PANDA biopsy, and its mask: 0 is glass, 1 and 2 are benign, and 3 to 5 are Gleason patterns."""
    with open_slide(path) as slide, open_slide(path.with_stem(f"{path.stem}_mask")) as drawn:
        return slide.reader(0, (0, 0), slide.shape), drawn.reader(0, (0, 0), drawn.shape)[..., 0]


def halves(patches: list[np.ndarray]) -> list[list[np.ndarray]]:
    return [patches[: len(patches) // 2], patches[len(patches) // 2 :]]


def field(ground, focus, random, side_um=512):
    """A mosaic of the `ground` patches with a disc of one `focus` patch blended in, and that disc's mask."""
    side, wanted = len(focus), round(side_um / MPP)
    across = range(wanted // side + 2)

    def turned(patch):
        return np.rot90(patch, random.integers(4))

    mosaic = np.vstack([np.hstack([turned(ground[random.integers(len(ground))]) for _ in across]) for _ in across])
    top, left = random.integers(side, size=2)
    tissue, inside = mosaic[top : top + wanted, left : left + wanted].copy(), np.zeros((wanted, wanted), bool)
    from_centre = np.hypot(*(np.indices((side, side)) - side / 2)) * MPP
    disc = np.clip((min(side * MPP, 200) / 2 - from_centre) / 10, 0, 1)[..., np.newaxis]
    y, x = random.integers(wanted - side, size=2)
    box = np.s_[y : y + side, x : x + side]
    tissue[box], inside[box] = disc * turned(focus) + (1 - disc) * tissue[box], disc[..., 0] > 0
    return tissue, inside


def fields(benign, cancer, count, seed):
    """The odd ones hold a disc of cancer, and the even ones a disc of other benign tissue."""
    random = np.random.default_rng(seed)
    for number in range(count):
        source = cancer if number % 2 else benign
        yield field(benign, source[number // 2 % len(source)], random)


def mean_auc(tasks):
    """A statistic for `Bootstrap`: the mean of the AUCs of the tasks that the samples belong to."""
    own = [np.asarray(tasks) == task for task in np.unique(tasks)]
    return lambda truth, scores, weights: np.mean([auc(truth[m], scores[m], weights[:, m]) for m in own], axis=0)
