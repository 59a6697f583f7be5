"""Synthetic scanning artefacts, for teaching a segmenter what is not tissue."""

import numpy as np
from numpy.typing import NDArray

_INKS = np.array([(20, 110, 60), (20, 50, 170), (30, 30, 35), (200, 25, 35), (20, 130, 140), (70, 20, 130)])


def paint_artefacts(
    rgb: NDArray[np.uint8], mask: NDArray[np.bool_], random: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """A square crop with other staining and lighting, and perhaps pen, dust and haze. What they hide is not tissue."""
    y, x = np.indices(mask.shape) / len(mask)
    image = (rgb / 255) ** (random.uniform(0.6, 1.5) * random.uniform(0.9, 1.1, 3))
    image *= (1 - random.uniform(0, 0.12) * random.choice([y, x, 1 - x]))[..., np.newaxis] * random.uniform(0.96, 1, 3)

    def blob(radius: float) -> NDArray[np.float64]:
        return np.asarray(1 - np.hypot(y - random.random(), x - random.random()) / radius)

    def cover(inside: NDArray[np.float64], colour: NDArray[np.float64], opacity: float) -> NDArray[np.bool_]:
        image[...] += (opacity * inside.clip(0, 1))[..., np.newaxis] * (colour - image)
        return inside < 0.5

    if random.random() < 0.3:  # Haze: tissue-coloured, as out-of-focus debris is, but without texture.
        colour = image[mask].mean(0) if mask.any() else np.array([0.85, 0.6, 0.75])
        mask = mask & cover(2.5 * blob(random.uniform(0.2, 0.5)), colour, 1.0)
    if random.random() < 0.5:
        along, across = (y, x) if random.random() < 0.5 else (x, y)
        middle = random.random() + random.uniform(-0.5, 0.5) * along + 0.1 * np.sin(along * random.uniform(0, 6))
        ink = (random.choice(_INKS) + random.uniform(-20, 20, 3)).clip(0, 255) / 255
        mask = mask & cover(
            len(mask) * (random.uniform(0.03, 0.3) - np.abs(across - middle)), ink, random.uniform(0.7, 1)
        )
    for _ in range(random.poisson(1.0)):
        mask = mask & cover(4 * blob(random.uniform(0.02, 0.1)), np.full(3, random.uniform(0.05, 0.6)), 0.9)
    return (255 * image + random.normal(0, 1, image.shape)).clip(0, 255).astype(np.uint8), mask
