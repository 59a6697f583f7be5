"""A reader, an encoder, an ensemble member and an order output, written with public names alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn

import pathio
from ihcreq.orders import Output, Reply
from pathfeat import EncoderSpec


def open_array(path):
    rgb = np.load(path)
    read = pathio.level_reader([rgb.shape], [1], lambda level, rows, columns: rgb[rows, columns])
    return pathio.Slide(path, "array", rgb.shape[:2], (1, 1), (1,), (path,), read)


def edges():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return EncoderSpec("edges", network)


@dataclass(frozen=True)
class NearestMean:
    name: ClassVar[str] = "nearest-mean"
    folds: ClassVar[int] = 3
    needs_pixels: ClassVar[bool] = False
    width: int = 16

    def build(self):
        return nn.Linear(self.width, 1).requires_grad_(False)

    def train(self, training, seed, runtime):
        random, network = np.random.default_rng(seed), self.build()
        ambiguous, certain = (torch.tensor(e.features(50, random)) for e in (training.ambiguous, training.certain))
        network.weight[0] = (ambiguous.mean(0) - certain.mean(0)) / (certain.var(0) + 1e-3)
        network.bias[0] = -network.weight[0] @ (ambiguous.mean(0) + certain.mean(0)) / 2
        return network

    def logits(self, networks, tiles):
        features = torch.tensor(tiles.features, dtype=torch.float32)
        return np.array([network(features)[:, 0].numpy() for network in networks], np.float64)


class Notebook(Output):
    file: str

    @property
    def address(self):
        return self.file

    def compose(self, draft):
        return repr(draft).encode()

    def send(self, message):
        Path(self.file).write_bytes(message.body)
        return Reply("accepted", "written")
