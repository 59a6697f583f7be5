"""The default member: a small network on frozen features, trained in about a second."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ihcreq.members.interface import Lesson, Workshop
from ihcreq.slides import Examples, Tiles
from mil3d.scaling import FeatureRange
from mil3d.training import optimise, seeded

_BATCH = 32
_HARD_POOL = 4
"""Half of a batch's certain tiles are the most ambiguous of this many batches: a slide's score is its worst tile."""


class Head(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.layers = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(0.3), nn.Linear(hidden, 1))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.layers((features - self.mean) / self.scale).squeeze(-1)
        return logits


@dataclass(frozen=True)
class Heads:
    name: ClassVar[str] = "heads"
    folds: ClassVar[int] = 5
    hidden: int = 64
    steps: int | None = None
    """None is about five draws of each ambiguous tile, from 150 to 1,000 steps."""

    def build(self, width: int) -> Head:
        return Head(width, self.hidden)

    def train(self, lesson: Lesson, seed: int, workshop: Workshop) -> nn.Module:
        """On the CPU, whatever the workshop has: a step is too small for a GPU to speed it."""
        random = np.random.default_rng(seed)

        def draw(examples: Examples, count: int) -> Tensor:
            return torch.from_numpy(np.stack([tiles.features[row] for tiles, row in examples.draw(count, random)]))

        scaling = FeatureRange.fit(torch.cat([draw(lesson.certain, 1000), draw(lesson.ambiguous, 250)]).numpy())
        steps = self.steps or int(np.clip(5 * lesson.ambiguous.count // _BATCH, 150, 1000))
        targets = torch.tensor([0.98] * _BATCH + [0.02] * _BATCH)
        with seeded(seed, torch.device("cpu")):
            head = self.build(len(scaling.mean))
            head.mean, head.scale = torch.from_numpy(scaling.mean), torch.from_numpy(scaling.scale)

            def loss(_: int) -> Tensor:
                pool = draw(lesson.certain, _HARD_POOL * _BATCH)
                with torch.no_grad():
                    hard = pool[head(pool).topk(_BATCH // 2).indices]
                batch = torch.cat([draw(lesson.ambiguous, _BATCH), pool[: _BATCH // 2], hard])
                return functional.binary_cross_entropy_with_logits(head(batch), targets)

            optimise(head.parameters(), map(loss, range(steps)), steps, learning_rate=5e-4, weight_decay=0.01)
        workshop.advance(1)
        return head.eval()

    @torch.inference_mode()
    def logits(self, networks: Sequence[nn.Module], tiles: Tiles) -> NDArray[np.float64]:
        features = torch.tensor(tiles.features, dtype=torch.float32, device=next(networks[0].parameters()).device)
        return np.array([network(features).cpu().numpy() for network in networks], np.float64)
