"""What lies where in one plane of a phantom prostate core. A pixel is a micrometre."""

from dataclasses import dataclass

import cv2
import numpy as np

from pathtool.phantom.fields import Cloud, Field, Plane

_WALL_UM = 17


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Maps from 0 to 1."""

    nuclei: Plane
    cytoplasm: Plane


def draw_anatomy(seed: int, z: float, tissue: Plane, lesion: Plane, crowded: Plane | None = None) -> Anatomy:
    """Stroma and well-formed glands, with fused glands where `lesion` is set.

    Fused glands have the same stains, and about the same share of lumen and of nuclei, as crowded
    well-formed ones. They differ in architecture: many small lumens in one sheet of epithelium.
    Where `crowded` is set, glands are separate but small and packed.
    """
    shape = (tissue.shape[0], tissue.shape[1])
    patient = np.random.default_rng((seed, 0))
    gland_um, crowding, nucleus_um = patient.uniform((80, 0.75, 2.7), (115, 1.0, 3.3))

    def field(key: int, *scale: float) -> Plane:
        return Field((seed, key), shape, (scale[0], scale[1], scale[2])).at(z)

    glands = _spheres(Cloud((seed, 1), shape, gland_um, 220, 0.45), z, 130, gland_um * 0.27, crowding)
    if crowded is not None and crowded.any():
        glands = np.where(crowded, _spheres(Cloud((seed, 11), shape, 56, 240, 0.25), z, 120, 11.0, 1.0), glands)
    to_lumen = cv2.distanceTransform(1 - glands, cv2.DIST_L2, 3) + 2.0 * field(2, 30, 14, 14)
    lumen = (to_lumen < 3) & ~lesion
    if crowded is not None:
        to_lumen = np.where(crowded & (to_lumen > 3), 1.6 * to_lumen, to_lumen)  # Their walls are one cell thin.
    wall = (to_lumen < _WALL_UM + 3) & ~lumen & ~lesion
    sheet = np.zeros_like(lesion)
    if lesion.any():
        septa = np.abs(field(3, 150, 110, 110)) < 0.13
        sheet = lesion & ~septa
        holes = _spheres(Cloud((seed, 4), shape, 33, 46, 0.4), z, 30, 11.5, 0.95).astype(bool)
        lumen |= holes & cv2.erode(sheet.astype(np.uint8), np.ones((9, 9), np.uint8)).astype(bool)
    epithelium = (wall | sheet) & ~lumen & tissue
    stroma = tissue & ~lumen & ~epithelium

    fibres = field(5, 6, 3, 22) * 0.11 + field(6, 60, 50, 130) * 0.09
    cytoplasm = stroma * (0.72 + fibres) + epithelium * (0.45 + 0.04 * field(7, 5, 4, 4)) + (lumen & tissue) * 0.09

    # The chance that a lattice point holds a nucleus: a basal row round each gland, and scattered elsewhere.
    basal = epithelium & ~sheet & (to_lumen > 10) & (to_lumen < _WALL_UM + 1)
    lymphocytes = field(8, 70, 70, 70) > 1.9
    chance = basal * 0.95 + (epithelium & sheet) * 0.33 + stroma * (0.09 + 0.5 * lymphocytes)
    nuclei = _nuclei(Cloud((seed, 9), shape, 6.5, 7.0), z, nucleus_um, chance, stroma & ~lymphocytes)
    return Anatomy(nuclei * (1 + 0.12 * field(10, 2, 2, 2)), cytoplasm.astype(np.float32) * (1 - 0.25 * nuclei))


def _spheres(cloud: Cloud, z: float, reach: float, radius: float, share: float) -> Plane:
    """The cut through ellipsoids that are `reach` deep on each side."""
    image = np.zeros(cloud.shape, np.uint8)
    for away, y, x, present, size, stretch, turn in cloud.near(z, reach):
        if present < share:
            cut = radius * (0.6 + 0.5 * size) * np.sqrt(1 - away**2)
            axes = (2 * cut * (1 + 0.35 * stretch), 2 * cut / (1 + 0.35 * stretch))
            cv2.ellipse(image, ((x, y), axes, 180 * turn), (1,), cv2.FILLED)
    return image


def _nuclei(cloud: Cloud, z: float, radius: float, chance: Plane, spindly: Plane) -> Plane:
    points = cloud.near(z, radius + 1)
    rows, columns = (points[:, axis + 1].astype(int).clip(0, cloud.shape[axis] - 1) for axis in (0, 1))
    present = points[:, 3] < chance[rows, columns]
    image = np.zeros(cloud.shape, np.uint8)
    for (away, y, x, _, size, shade, turn), long in zip(
        points[present].tolist(), spindly[rows, columns][present].tolist(), strict=True
    ):
        cut = 2 * radius * (0.8 + 0.35 * size) * (1 - away**2) ** 0.35
        axes, angle = ((1.7 * cut, 0.5 * cut), 40 * turn - 20) if long else ((1.1 * cut, 0.9 * cut), 180 * turn)
        cv2.ellipse(image, ((x, y), axes, angle), (140 + 110 * shade,), cv2.FILLED)
    return image.astype(np.float32) / 255
