"""The default member: a Gaussian-kernel head on frozen features, trained in about a second.

Ambiguous tissue is a small region among every other kind, benign and malignant. A head that is local
draws round that region; linear heads and small networks also fire on tissue that lies beyond it, such as a core's rim.
Alone, though, it learns a few foci by heart. So the foci's linear discriminant is one more axis of the kernel, and a
small part of the logit.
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
_APART = 0.3
"""How far the foci lie from the controls along the discriminant, in widths of the kernel."""
_LINEAR_SHARE = 0.3


class Head(nn.Module):
    """logit = sum_i weight_i exp(-|z - centre_i|^2 / width) + slope . z + bias, for z = `place(features)`."""

    mean: Tensor
    scale: Tensor
    centres: Tensor
    weights: Tensor
    slope: Tensor
    discriminant: Tensor
    """(width, 1)."""
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "scale", "centres", "weights", "slope", "discriminant", "bias"):
            self.register_buffer(name, torch.empty(0))

    def place(self, features: Tensor) -> Tensor:
        centred = features - self.mean
        return torch.cat([centred / self.scale, centred @ self.discriminant], 1)

    def similarity(self, z: Tensor) -> Tensor:
        """The squared distance is expanded, so that it takes one product and no copies."""
        rate = -1 / len(self.mean)
        lengths = torch.linalg.vector_norm(self.centres, dim=1).square()
        exponent = torch.addmm(lengths, z, self.centres.T, beta=rate, alpha=-2 * rate)
        return exponent.add_(z.square().sum(1, keepdim=True), alpha=rate).clamp_(max=0).exp_()

    def forward(self, features: Tensor) -> Tensor:
        placed = map(self.place, torch.split(features, 512))
        return torch.cat([self.similarity(z) @ self.weights + z @ self.slope for z in placed]) + self.bias

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *more: Any) -> None:
        """Training decides how many centres there are, so the buffers take their sizes from the file."""
        if prefix + "discriminant" not in state_dict:  # Format 1.
            width = len(state_dict[prefix + "mean"])
            state_dict |= {prefix + "discriminant": torch.empty(width, 0), prefix + "slope": torch.zeros(width)}
        for name, buffer in self.named_buffers():
            buffer.resize_(state_dict[prefix + name].shape)
        super()._load_from_state_dict(state_dict, prefix, *more)


@dataclass(frozen=True)
class Heads:
    """Each member is a support-vector machine that sees a different four fifths of the foci and control slides."""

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
        axis = _discriminant(ambiguous.mean(0), training.variation)
        head = self._fit(ambiguous, pool[: self.tiles], axis)
        if len(pool) > self.tiles:
            # A slide scores as its worst tile, so the rare control tiles that look ambiguous matter most.
            kept = self.tiles // 2
            hardest = head(torch.from_numpy(pool[kept:])).topk(self.tiles - kept).indices.numpy()
            head = self._fit(ambiguous, np.concatenate([pool[:kept], pool[kept:][hardest]]), axis)
        foci, controls = head.place(torch.from_numpy(np.stack([ambiguous.mean(0), training.variation.scaling.mean])))
        # The discriminant's part puts the means of the two classes on the margins.
        head.slope[-1] = _LINEAR_SHARE * 2 * _MARGIN_LOGIT / (_APART * len(head.mean) ** 0.5)
        head.weights *= 1 - _LINEAR_SHARE
        head.bias = (1 - _LINEAR_SHARE) * head.bias - (foci + controls) @ head.slope / 2
        runtime.advance(1)
        return head

    @torch.inference_mode()
    def logits(self, networks: Sequence[nn.Module], tiles: Tiles) -> NDArray[np.float64]:
        features = torch.tensor(
            np.ascontiguousarray(tiles.features, np.float32), device=next(networks[0].buffers()).device
        )
        return np.array([network(features).cpu().numpy() for network in networks], np.float64)

    def _fit(self, ambiguous: NDArray[np.float32], certain: NDArray[np.float32], discriminant: Tensor) -> Head:
        from sklearn.svm import SVC  # Slow to import, and scoring does without it.

        features, head = np.concatenate([ambiguous, certain]), Head()
        scaling = FeatureRange.fit(features)
        head.mean, head.scale = torch.from_numpy(scaling.mean), torch.from_numpy(self.reach * scaling.scale)
        head.discriminant = discriminant
        head.centres = head.place(torch.from_numpy(features))
        head.slope = torch.zeros(head.centres.shape[1])
        machine = SVC(C=self.penalty, kernel="precomputed", class_weight="balanced")
        kernel = head.similarity(head.centres).numpy()
        # Rounding leaves it slightly asymmetric, on which the solver can cycle for ever if some tiles are alike.
        machine.fit((kernel + kernel.T) / 2, np.arange(len(features)) < len(ambiguous))
        head.centres = head.centres[torch.from_numpy(machine.support_).long()]
        head.weights = torch.tensor(_MARGIN_LOGIT * machine.dual_coef_[0], dtype=torch.float32)
        head.bias = torch.tensor(_MARGIN_LOGIT * machine.intercept_, dtype=torch.float32)
        return head


def _discriminant(foci: NDArray[np.float32], variation: Variation) -> Tensor:
    """`foci` is their mean."""
    direction = variation.towards(foci)
    apart = max(float(direction @ (foci - variation.scaling.mean)), 1.0)
    return torch.from_numpy(direction[:, np.newaxis] * (_APART * len(foci) ** 0.5 / apart))
