"""From a slice's patches to one vector: gated attention (Ilse et al. 2018), as in CARP3D (Gao et al. 2024)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_GAIN = 4.0
"""Eq. 1's w is this times the stored weights, so that it learns that much faster. Otherwise attention is still
nearly flat when a small cohort has been memorised, and one bad patch among a hundred is averaged away."""
_LEAST_VARIANCE = 1e-3
"""A square root has no finite gradient at 0."""


class Slices(NamedTuple):
    """All that a window needs of its slices. None of it depends on the window."""

    vectors: Tensor
    """(..., hidden): z of Eq. 2."""
    log_mass: Tensor
    """(...): the log of Eq. 1's denominator."""
    present: Tensor
    """(...): False for a slice without patches."""

    def centre(self) -> "Slices":
        """Of windows (batch, slices), each one's slice of interest."""
        return Slices(*(part[:, self.present.shape[1] // 2] for part in self))


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis where `mask` is true, and exactly zero elsewhere."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


class GatedAttention(nn.Module):
    """h_j = ReLU(W x_j + b); a_j = softmax_j(w . (tanh(V h_j) * sigmoid(U h_j))) (Eq. 1); z = sum a_j h_j (Eq. 2).

    With `deviation`, which is ours, z = sum a_j h_j / 2 + the standard deviation of h_j over the slice's patches.
    """

    def __init__(
        self, features: int, hidden: int = 512, attention: int = 256, dropout: float = 0.0, deviation: bool = False
    ) -> None:
        super().__init__()
        self.deviation = deviation
        self.embed = nn.Linear(features, hidden)
        self.dropout = nn.Dropout(dropout)
        self.gates = nn.Linear(hidden, 2 * attention, bias=False)  # V above U, for one matrix product.
        self.score = nn.Linear(attention, 1, bias=False)

    def patches(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(..., features) to h (..., hidden) and attention scores before the softmax (...)."""
        hidden = self.dropout(self.embed(features).relu())
        values, gates = self.gates(hidden).chunk(2, dim=-1)
        return hidden, _GAIN * self.score(values.tanh() * gates.sigmoid()).squeeze(-1)

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Slices, Tensor]:
        """Padded (..., patches, features) and (..., patches) to slices and attention (..., patches)."""
        hidden, scores = self.patches(torch.where(mask.unsqueeze(-1), features, 0))
        return self._attend(hidden, scores, mask)

    def packed(self, features: Tensor, mask: Tensor) -> tuple[Slices, Tensor]:
        """As `forward`, given only the real patches, (mask.sum(), features), so no work goes on padding."""
        hidden, scores = self.patches(features)
        if len(features) == mask.numel():
            return self._attend(hidden.view(*mask.shape, -1), scores.view(mask.shape), mask)
        where = (mask,)
        padded = hidden.new_zeros(*mask.shape, hidden.shape[-1]).index_put_(where, hidden)
        return self._attend(padded, scores.new_zeros(mask.shape).index_put_(where, scores), mask)

    def _attend(self, hidden: Tensor, scores: Tensor, mask: Tensor) -> tuple[Slices, Tensor]:
        attention = masked_softmax(scores, mask)
        vectors = (attention.unsqueeze(-2) @ hidden).squeeze(-2)
        if self.deviation:
            even = (mask.to(hidden.dtype) / mask.sum(-1, keepdim=True).clamp(min=1)).unsqueeze(-2)
            variance = (even @ hidden.square() - (even @ hidden).square()).squeeze(-2)
            vectors = vectors / 2 + (variance.relu() + _LEAST_VARIANCE).sqrt()
        log_mass = scores.masked_fill(~mask, torch.finfo(scores.dtype).min).logsumexp(-1)
        return Slices(vectors, log_mass, mask.any(-1)), attention
