"""A picture as a grid of cells of features, by each encoder and colour treatment that is compared."""

import pickle
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import timm
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional

from pathio.slide.stain import StainNormaliser
from real_tissue_pictures import MPP, fields, halves, read_biopsy, read_patches

CELL_UM, TILE_UM = 32, 256
HALVES = [("A", 0), ("A", 1), ("B", 0), ("B", 1)]
_MEAN, _STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
_DENSITY = -np.log(np.maximum(np.arange(256, dtype=np.float32), 1) / 255)
_STAINS = np.float32([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
"""Haematoxylin, eosin and the rest, as optical densities (Ruifrok and Johnston 2001)."""


def restained(rgb, gains):
    """With more or less of each stain."""
    mixing = (np.linalg.inv(_STAINS) * gains @ _STAINS).astype(np.float32)
    return cv2.convertScaleAbs(cv2.exp(np.minimum(cv2.transform(cv2.LUT(rgb, _DENSITY), -mixing.T), 0)), alpha=255)


def _grey(rgb):
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _balanced(rgb):
    """With each channel's optical density scaled so that the tissue's mean is the same on every slide."""
    sample = _DENSITY[rgb[::4, ::4].reshape(-1, 3)]
    gains = np.array([0.35, 0.85, 0.45]) / sample[sample.sum(1) > 0.45].mean(0)
    return cv2.LUT(rgb, (255 * np.exp(-_DENSITY[:, np.newaxis] * gains)).round().astype(np.uint8)[np.newaxis])


def _jittered(rgb):
    return restained(rgb, np.exp(np.random.default_rng(int(rgb.sum())).uniform(-0.4, 0.4, 3)))


COLOURS = {
    "rgb": lambda rgb: rgb,
    "grey": _grey,
    "balanced": _balanced,
    "macenko": lambda rgb: StainNormaliser.fit([rgb])(rgb),
    "jittered": _jittered,
}


@cache
def _network(name):
    layers = {"out_indices": (3, 7, 11), "dynamic_img_size": True} if "vit" in name else {"out_indices": (1, 2, 3)}
    network = timm.create_model(name, pretrained=True, features_only=True, **layers)
    return network.eval().to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class Encoding:
    network: str = "resnet18.tv_in1k"
    tile_px: int = 256
    colour: str = "balanced"
    """Names in `COLOURS`, joined by +."""

    @torch.inference_mode()
    def __call__(self, rgb: np.ndarray) -> list[np.ndarray]:
        """(rows, columns, width) for each of three stages. Every tile is encoded by itself, as a slide's are."""
        cells, across = [round(side * MPP / CELL_UM) for side in rgb.shape[:2]], TILE_UM // CELL_UM
        step = self.tile_px // across
        small = cv2.resize(rgb, (cells[1] * step, cells[0] * step), interpolation=cv2.INTER_AREA)
        for treatment in self.colour.split("+"):
            small = COLOURS[treatment](small)
        image = torch.from_numpy((small / np.float32(255) - _MEAN) / _STD).permute(2, 0, 1)

        def encode(tile):
            with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
                stages = _network(self.network)(tile[np.newaxis].contiguous(memory_format=torch.channels_last))
            return [functional.adaptive_avg_pool2d(s.float(), [n // step for n in tile.shape[1:]])[0] for s in stages]

        tiles = [[encode(tile) for tile in row.split(self.tile_px, 2)] for row in image.split(self.tile_px, 1)]
        joined = [torch.cat([torch.cat([t[stage] for t in row], 2) for row in tiles], 1) for stage in range(3)]
        return [stage.permute(1, 2, 0).half().numpy() for stage in joined]


@dataclass(frozen=True)
class Window:
    side_um: int = 192
    stride_um: int = 64
    rim: float = 0.6
    """The weight of its outer 64 um."""

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """(windows, width): the weighted mean of the cells in each. A patch smaller than a window is one window."""
        pooled, weights = np.asarray(cells, np.float32), np.ones(self.side_um // CELL_UM, np.float32)
        weights[[0, 1, -2, -1]] = self.rim
        if min(cells.shape[:2]) < len(weights):
            return pooled.mean((0, 1))[np.newaxis]
        for axis in (0, 1):
            spans = sliding_window_view(pooled.swapaxes(0, axis), len(weights), 0)[:: self.stride_um // CELL_UM]
            pooled = np.einsum("abck,k->abc", spans, weights / weights.sum()).swapaxes(0, axis)
        return pooled.reshape(-1, cells.shape[2])

    def centres_um(self, cells: np.ndarray) -> np.ndarray:
        counts = [(count * CELL_UM - self.side_um) // self.stride_um + 1 for count in cells.shape[:2]]
        return np.indices(counts).reshape(2, -1).T * self.stride_um + self.side_um / 2


def shares(mask: np.ndarray) -> np.ndarray:
    """(rows, columns, 1): how much of each cell the mask covers."""
    size = [round(side * MPP / CELL_UM) for side in mask.shape[::-1]]
    return cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)[..., np.newaxis]


class Tissues:
    """Every picture's cells, encoded once and kept in `folder`."""

    FIELDS = 100

    def __init__(self, folder, first, second, biopsy):
        self.folder, self.patches = folder, read_patches(first, second)
        self.biopsy, grades = read_biopsy(biopsy)
        self.glass, self.cancer = shares(grades == 0), shares(grades >= 3)
        self.foci = {(lab, half): [shares(disc) for _, disc in self.fields(lab, half)] for lab, half in HALVES}

    def fields(self, lab, half):
        return fields(*(halves(self.patches[lab][grade])[half] for grade in (0, 3)), self.FIELDS, seed=10 + half)

    def cells(self, encoding, stages=(1, 2)):
        """Lists of pictures under (laboratory, Gleason pattern), (laboratory, "fields", half) and "biopsy"."""
        file = self.folder / f"{encoding.network}-{encoding.tile_px}-{encoding.colour}.pkl"
        if not file.exists():
            pictures = {(lab, grade): own for lab, grades in self.patches.items() for grade, own in grades.items()}
            pictures |= {(lab, "fields", half): (rgb for rgb, _ in self.fields(lab, half)) for lab, half in HALVES}
            pictures["biopsy"] = [self.biopsy]
            file.write_bytes(pickle.dumps({key: list(map(encoding, own)) for key, own in pictures.items()}))
        return {
            key: [np.concatenate([picture[stage] for stage in stages], 2) for picture in pictures]
            for key, pictures in pickle.loads(file.read_bytes()).items()
        }
