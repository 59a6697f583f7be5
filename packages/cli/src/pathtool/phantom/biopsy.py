"""A light-sheet biopsy of any size, with a lesion at a known depth."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pathio import write_ome_zarr
from pathtool.phantom.anatomy import draw_anatomy
from pathtool.phantom.fields import Field, Plane


@dataclass(frozen=True)
class Lesion:
    """A disc of fused glands. `along` and `across` place its centre, as shares of the section."""

    top_um: float
    thickness_um: float
    radius_um: float = 130.0
    along: float = 0.5
    across: float = 0.5

    def is_cut_at(self, depth_um: float) -> bool:
        return self.top_um <= depth_um <= self.top_um + self.thickness_um


@dataclass(frozen=True)
class PhantomBiopsy:
    """A core lying along x, at 1 um a pixel. The seed is the patient: anatomy, staining, noise and fading."""

    seed: int
    depth_um: float = 400.0
    width_um: int = 512
    length_um: int = 1024
    step_um: float = 1.0
    lesion: Lesion | None = None

    @property
    def n_slices(self) -> int:
        return round(self.depth_um / self.step_um)

    def is_high_grade(self, index: int) -> bool:
        return self.lesion is not None and self.lesion.is_cut_at(index * self.step_um)

    def masks(self, index: int) -> tuple[Plane, Plane]:
        """The truth: where a slice has tissue, and where it has fused glands."""
        z, shape = index * self.step_um, (self.width_um, self.length_um)
        y, x = np.ogrid[: shape[0], : shape[1]]
        # The core is a rounded bar in medium, so the first and last slices only graze it, or miss it.
        height = abs(2 * z / self.depth_um - 1) / 0.97
        half_width = 0.45 * self.width_um * max(0.0, 1 - height**4) ** 0.5
        ragged = Field((self.seed, 20), shape, (80, 60, 60)).at(z)
        tissue = np.abs(y - shape[0] / 2) < half_width * (1 + 0.035 * ragged)
        if self.lesion is None or not self.is_high_grade(index):
            return tissue, np.zeros_like(tissue)
        lesion = self.lesion
        taper = math.sqrt(1 - 0.5 * (2 * (z - lesion.top_um) / lesion.thickness_um - 1) ** 4)
        distance = np.hypot(y - lesion.across * shape[0], x - lesion.along * shape[1])
        return tissue, tissue & (distance < lesion.radius_um * taper * (1 + 0.08 * ragged))

    def plane(self, index: int) -> NDArray[np.uint16]:
        """(2, y, x): the nuclear and the eosin channel, as a camera would record them."""
        z = index * self.step_um
        anatomy = draw_anatomy(self.seed, z, *self.masks(index))
        patient = np.random.default_rng((self.seed, 21))
        gains = np.exp(patient.normal(np.log([9000, 2500]), 0.35))
        offset, fade_um, blur_um, haze = patient.uniform((90, 500, 0.7, 0.03), (220, 1500, 1.1, 0.12))
        shading = 1 + 0.07 * Field((self.seed, 22), anatomy.nuclei.shape, (300, 400, 400)).at(z)
        camera = np.random.default_rng((self.seed, 23, round(z * 100)))
        channels = []
        for stain, gain in zip((anatomy.nuclei + 0.08 * anatomy.cytoplasm, anatomy.cytoplasm), gains, strict=True):
            sharp = cv2.GaussianBlur(stain, (0, 0), blur_um * (1 + z / 2000))
            light = (sharp + np.float32(haze) * cv2.blur(stain, (31, 31))).clip(0) * shading
            light *= np.float32(gain * math.exp(-z / fade_um))
            noise = np.sqrt(1.5 * light + 64) * camera.standard_normal(light.shape, np.float32)
            channels.append(light + noise + np.float32(offset))
        return np.stack(channels).clip(0, 65535).astype(np.uint16)

    def write(self, path: Path) -> None:
        """Save as OME-Zarr, in memory that does not depend on depth."""
        write_ome_zarr(path, self.plane, self.n_slices, (self.step_um, 1.0, 1.0), ["nuclear", "eosin"])


def random_lesion(
    seed: int, depth_um: float, thickness_um: tuple[float, float], radius_um: tuple[float, float] = (100, 160)
) -> Lesion:
    """A lesion anywhere in the depth of the core's body, with thickness and radius in the given ranges."""
    random = np.random.default_rng((seed, 24))
    thickness, radius = random.uniform(*thickness_um), random.uniform(*radius_um)
    top = random.uniform(0.06 * depth_um, 0.94 * depth_um - thickness)
    return Lesion(top, thickness, radius, random.uniform(0.2, 0.8), random.uniform(0.4, 0.6))
