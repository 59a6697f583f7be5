"""The stored variants of a patch: flips, brightness and contrast."""

import numpy as np
from numpy.typing import NDArray

_JITTER = 0.2


def augment(patches: NDArray[np.uint8], seeds: list[tuple[int, int, int]]) -> NDArray[np.uint8]:
    """One variant of each (H, W, 3) patch, decided by its seed alone."""
    variants = np.empty_like(patches)
    for variant, patch, seed in zip(variants, patches, seeds, strict=True):
        random = np.random.default_rng(seed)
        down, across = random.choice([1, -1], 2)
        brightness, contrast = random.uniform(1 - _JITTER, 1 + _JITTER, 2)
        # Contrast turns about each channel's own mean, so an empty channel stays empty.
        means = patch.mean(axis=(0, 1))
        tables = (((np.arange(256)[:, None] - means) * contrast + means) * brightness).clip(0, 255).round()
        variant[...] = tables.astype(np.uint8)[patch[::down, ::across], np.arange(3)]
    return variants
