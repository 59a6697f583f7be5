"""The default member: a Gaussian-kernel machine and a linear discriminant on frozen features.

Ambiguous tissue is a small region among every other kind, benign and malignant. The kernel is local, and draws
round that region. Alone it learns a few foci by heart, and the discriminant alone fires on tissue that lies beyond.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ihcreq.members.interface import Runtime, TrainingSet
from ihcreq.slides import Tiles
from ihcreq.variation import Variation
from mil3d import FeatureRange

_MARGIN_LOGIT = 3.0
"""A tile on the support-vector margin gets a probability of 0.95."""
_SHARE_OF_GROUPS = 0.8
_POOL = 8
_LINEAR_SHARE = 0.5


class Head(nn.Module):
    """logit = sum_i weight_i exp(-|z - centre_i|^2 / width) + direction . z + bias, for standardised features z."""

    mean: Tensor
    scale: Tensor
    centres: Tensor
    weights: Tensor
    direction: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "scale", "centres", "weights", "direction", "bias"):
            self.register_buffer(name, torch.empty(0))

    def similarity(self, features: Tensor) -> Tensor:
        """The squared distance is expanded, so that it takes one product and no copies."""
        z, rate = (features - self.mean) / self.scale, -1 / len(self.mean)
        lengths = torch.linalg.vector_norm(self.centres, dim=1).square()
        exponent = torch.addmm(lengths, z, self.centres.T, beta=rate, alpha=-2 * rate)
        return exponent.add_(z.square().sum(1, keepdim=True), alpha=rate).clamp_(max=0).exp_()

    def forward(self, features: Tensor) -> Tensor:
        local = torch.cat([self.similarity(rows) @ self.weights for rows in torch.split(features, 512)])
        return local + (features - self.mean) @ (self.direction / self.scale) + self.bias

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *more: Any) -> None:
        """Training decides how many centres there are, so the buffers take their sizes from the file."""
        state_dict.setdefault(prefix + "direction", torch.zeros_like(state_dict[prefix + "mean"]))  # Format 1 has none.
        for name, buffer in self.named_buffers():
            buffer.resize_(state_dict[prefix + name].shape)
        super()._load_from_state_dict(state_dict, prefix, *more)


@dataclass(frozen=True)
class Heads:
    """Each member sees a different four fifths of the foci and control slides."""

    name: ClassVar[str] = "heads"
    folds: ClassVar[int] = 5
    needs_pixels: ClassVar[bool] = False
    tiles: int = 2000
    """The most tiles of each class that one is fitted to."""
    penalty: float = 1.0
    reach: float = 1.4
    """The kernel's width, in standard deviations of each feature."""

    def build(self) -> Head:
        return Head()

    def train(self, training: TrainingSet, seed: int, runtime: Runtime) -> nn.Module:
        random = np.random.default_rng(seed)
        ambiguous = training.ambiguous.some(_SHARE_OF_GROUPS, random).features(self.tiles, random)
        pool = training.certain.some(_SHARE_OF_GROUPS, random).features(_POOL * self.tiles, random)
        head = self._fit(ambiguous, pool[: self.tiles])
        if len(pool) > self.tiles:
            # A slide scores as its worst tile, so the rare control tiles that look ambiguous matter most.
            kept = self.tiles // 2
            hardest = head(torch.from_numpy(pool[kept:])).topk(self.tiles - kept).indices.numpy()
            head = self._fit(ambiguous, np.concatenate([pool[:kept], pool[kept:][hardest]]))
        _add_discriminant(head, ambiguous.mean(0), training.variation)
        runtime.advance(1)
        return head

    @torch.inference_mode()
    def logits(self, networks: Sequence[nn.Module], tiles: Tiles) -> NDArray[np.float64]:
        features = torch.tensor(
            np.ascontiguousarray(tiles.features, np.float32), device=next(networks[0].buffers()).device
        )
        return np.array([network(features).cpu().numpy() for network in networks], np.float64)

    def _fit(self, ambiguous: NDArray[np.float32], certain: NDArray[np.float32]) -> Head:
        from sklearn.svm import SVC  # Slow to import, and scoring does without it.

        features, head = np.concatenate([ambiguous, certain]), Head()
        scaling = FeatureRange.fit(features)
        head.mean, head.scale = torch.from_numpy(scaling.mean), torch.from_numpy(self.reach * scaling.scale)
        head.centres = (torch.from_numpy(features) - head.mean) / head.scale
        head.direction = torch.zeros_like(head.mean)
        machine = SVC(C=self.penalty, kernel="precomputed", class_weight="balanced")
        machine.fit(head.similarity(torch.from_numpy(features)).numpy(), np.arange(len(features)) < len(ambiguous))
        head.centres = head.centres[torch.from_numpy(machine.support_).long()]
        head.weights = torch.tensor(_MARGIN_LOGIT * machine.dual_coef_[0], dtype=torch.float32)
        head.bias = torch.tensor(_MARGIN_LOGIT * machine.intercept_, dtype=torch.float32)
        return head


def _add_discriminant(head: Head, foci: NDArray[np.float32], variation: Variation) -> None:
    """It puts the mean of the `foci` and that of the controls on the machine's two margins."""
    direction, controls = variation.towards(foci), variation.scaling.mean
    direction *= 2 * _MARGIN_LOGIT * _LINEAR_SHARE / max(float(direction @ (foci - controls)), 1.0)
    head.weights, head.direction = (1 - _LINEAR_SHARE) * head.weights, torch.from_numpy(direction) * head.scale
    head.bias = (1 - _LINEAR_SHARE) * head.bias + float(direction @ (head.mean.numpy() - (foci + controls) / 2))
