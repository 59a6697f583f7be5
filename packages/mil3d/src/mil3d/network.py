"""The whole model as a `torch.nn.Module`, and its batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mil3d.attention import GatedAttention, Slices
from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.pooling import POOLINGS

Patches = NDArray[np.float32]


class MILNetwork(nn.Module):
    """Gated attention in each slice, pooling across slices, and logits = C z~ + b (Eq. 5)."""

    def __init__(
        self,
        features: int,
        classes: int = 2,
        pooling: str = "weighted",
        hidden: int = 512,
        attention: int = 256,
        dropout: float = 0.25,
    ) -> None:
        super().__init__()
        if pooling not in POOLINGS:
            raise Mil3dError(f"There is no pooling {pooling!r}. Give one of: {', '.join(POOLINGS)}.")
        self.attention = GatedAttention(features, hidden, attention, dropout, POOLINGS[pooling].deviation)
        self.pooling = POOLINGS[pooling](hidden)
        self.classifier = nn.Linear(self.pooling.width, classes)

    def forward(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        """(batch, slices, patches, features) to logits (batch, classes).

        `mask` (batch, slices, patches) is true for real patches. The slice of interest is `slices // 2`.
        Without depth, the slices axis may be left out of both.
        """
        if mask is None:
            mask = torch.ones_like(features[..., 0], dtype=torch.bool)
        if features.dim() == 3:
            features, mask = features.unsqueeze(1), mask.unsqueeze(1)
        return self.classify(self.attention(features, mask.bool())[0])

    def classify(self, windows: Slices) -> Tensor:
        """Slices of shape (batch, slices) to logits (batch, classes)."""
        logits: Tensor = self.classifier(self.pooling(windows)[0])
        return logits

    def classify_alone(self, slices: Slices) -> Tensor:
        """Slices of shape (count,) to the logits (count, classes) that each would get without neighbours."""
        return self.classify(Slices(*(part.unsqueeze(1) for part in slices)))


def pack(windows: Sequence[Sequence[Patches | None]]) -> tuple[Tensor, Tensor]:
    """All patches end to end, (total, features), and the mask that places them, with windows centred."""
    depth = max(map(len, windows))
    counts = np.zeros((len(windows), depth), int)
    for row, window in zip(counts, windows, strict=True):
        start = (depth - len(window)) // 2
        row[start : start + len(window)] = [0 if item is None else len(item) for item in window]
    features = np.concatenate([item for window in windows for item in window if item is not None])
    return torch.from_numpy(features), torch.from_numpy(np.arange(counts.max()) < counts[..., np.newaxis])


def pad_bags(bags: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """Ragged bags as the `features` and `mask` that `MILNetwork` takes."""
    checked = Bags(bags)
    packed, mask = pack([checked.plain(i) for i in range(len(checked))])
    return packed.new_zeros(*mask.shape, checked.width).index_put_((mask,), packed), mask
