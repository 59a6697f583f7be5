"""Cross-validation that never puts one patient on both sides."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError


def patient_folds(labels: ArrayLike, patients: ArrayLike, folds: int | None = 5, seed: int = 0) -> NDArray[np.intp]:
    """The fold of each sample, with classes spread evenly. None, or too many folds, leaves one patient out."""
    names, patient = np.unique(patients, return_inverse=True)
    classes, label = np.unique(labels, return_inverse=True)
    counts = np.zeros((len(names), len(classes)))
    np.add.at(counts, (patient, label), 1)
    for name, holders in zip(classes, np.count_nonzero(counts, axis=0), strict=True):
        if holders < 2 or len(classes) < 2:
            raise Mil3dError(
                f"Cross-validation needs two classes, each seen in at least two patients; {name} is seen in "
                f"{holders}, of {len(classes)} classes. Label more patients."
            )
    if folds is None or folds >= len(names):
        return patient
    if folds < 2:
        raise Mil3dError(f"Cross-validation needs at least 2 folds, not {folds}.")
    # Patients with the largest share of a class go first, each to the fold that has least of what they bring.
    shares, filled = counts / counts.sum(0), np.zeros((folds, len(classes)))
    order, fold = np.random.default_rng(seed).permutation(len(names)), np.zeros(len(names), np.intp)
    for who in order[np.argsort(-shares[order].max(1), kind="stable")]:
        fold[who] = np.lexsort((filled.sum(1), filled @ shares[who]))[0]
        filled[fold[who]] += shares[who]
    return fold[patient]


def patients_by_class(truth: ArrayLike, patients: ArrayLike) -> tuple[int, int]:
    """How many patients have a positive sample, and how many a negative one."""
    positive, names = np.asarray(truth, bool), np.asarray(patients)
    return len(np.unique(names[positive])), len(np.unique(names[~positive]))
