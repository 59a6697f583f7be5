"""Patches of no tissue in particular, to calibrate and check a compiled network on."""

import numpy as np
from numpy.typing import NDArray

_COUNT, _SIDE, _DISCS = 34, 256, 1200


def probe_patches() -> NDArray[np.uint8]:
    """Overlapping discs of many sizes: light and dark, and in every other patch without blue, as in fluorescence."""
    random, patches = np.random.RandomState(0), np.empty((_COUNT, _SIDE, _SIDE, 3))  # Its stream never changes.
    for number, patch in enumerate(patches):
        ground, other = random.uniform(0, 255, (2, 3)) * (1, 1, number % 2)
        patch[...] = ground
        for radius in np.sort(2 / np.sqrt(random.uniform(1e-3, 1, _DISCS)))[::-1].astype(int):
            y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
            top, left = random.randint(0, _SIDE - 2 * radius, 2)
            square = patch[top : top + 2 * radius + 1, left : left + 2 * radius + 1]
            square[y * y + x * x <= radius * radius] = ground + (other - ground) * random.uniform(-0.3, 1.3)
    return patches.clip(0, 255).astype(np.uint8)
