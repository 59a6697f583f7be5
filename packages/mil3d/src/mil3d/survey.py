"""One pass over the training bags, which checks each and takes all that training needs to know of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mil3d.bags import Bags
from mil3d.scaling import FeatureRange

_SAMPLE_PATCHES = 20_000
_DEVIATIONS = 4096


@dataclass(frozen=True, eq=False)
class Survey:
    scaling: FeatureRange
    summaries: NDArray[np.float32]
    """(bags, 2, 2, features): `summarise` of each bag's slice of interest, and its mean over the window."""
    deviations: NDArray[np.float32]
    """(count, features): a sample of patches, each less the mean of its own slice."""


def summarise(patches: NDArray[np.float32]) -> NDArray[np.float32]:
    """(2, features): the mean and the range of a slice's patches."""
    return np.stack([patches.mean(0), np.ptp(patches, 0)])


def survey_features(bags: Bags, rows: NDArray[np.intp], random: np.random.Generator) -> Survey:
    """Of the bags `rows`, with an equal sample of patches from each."""
    share, sample, means, summaries = max(1, _SAMPLE_PATCHES // len(rows)), [], [], []
    for index in rows.tolist():
        window = bags[index]
        slices = {place: item[:, 0] for place, item in enumerate(window) if item is not None}
        found = {place: summarise(patches) for place, patches in slices.items()}
        summaries.append([found[len(window) // 2], np.mean(list(found.values()), 0)])
        for place, patches in slices.items():
            sample.append(patches[random.permutation(len(patches))[: math.ceil(share / len(slices))]])
            means += [found[place][0]] * len(sample[-1])
    patches = np.concatenate(sample)
    few = random.permutation(len(patches))[:_DEVIATIONS]
    return Survey(FeatureRange.fit(patches), np.array(summaries), patches[few] - np.array([means[i] for i in few]))
