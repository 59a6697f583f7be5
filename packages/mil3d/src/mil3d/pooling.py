"""From a window's slice vectors to one. Equation numbers are CARP3D's (Gao et al. 2024).

Each pooling takes `Slices` of shape (batch, slices), the slice of interest at `slices // 2`, and returns the
context vector (batch, width) and each slice's weight in it (batch, slices).
"""

import torch
from torch import Tensor, nn

from mil3d.attention import Slices, masked_softmax


class DepthPooling(nn.Module):
    """z~ = sum r_i z_i (Eq. 4), with r the softmax of `scores` over the slices that are present."""

    own_loss = 0.0
    """The share of the training loss that is on the slice of interest without its neighbours."""
    deviation = False
    """Whether a slice's vector also says how much its patches differ: see `GatedAttention`."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.width = hidden

    def scores(self, slices: Slices) -> Tensor:
        raise NotImplementedError

    def forward(self, slices: Slices) -> tuple[Tensor, Tensor]:
        weights = masked_softmax(self.scores(slices), slices.present)
        return (weights.unsqueeze(-2) @ slices.vectors).squeeze(-2), weights


def _is_centre(slices: Slices) -> Tensor:
    count = slices.present.shape[-1]
    return torch.arange(count, device=slices.present.device) == count // 2


class NoPooling(DepthPooling):
    """The slice of interest alone."""

    def scores(self, slices: Slices) -> Tensor:
        return torch.zeros_like(slices.log_mass).masked_fill(
            ~_is_centre(slices), torch.finfo(slices.log_mass.dtype).min
        )


class NaivePooling(DepthPooling):
    """One attention over all the window's patches, which weights each slice by its Eq. 1 denominator."""

    def scores(self, slices: Slices) -> Tensor:
        return slices.log_mass


class AveragePooling(DepthPooling):
    """r_i = 1 / the number of slices present."""

    def scores(self, slices: Slices) -> Tensor:
        return torch.zeros_like(slices.log_mass)


class WeightedPooling(DepthPooling):
    """r_i = softmax_i(L . z_i) (Eq. 3)."""

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden)
        self.scorer: nn.Module = nn.Linear(hidden, 1, bias=False)

    def scores(self, slices: Slices) -> Tensor:
        scores: Tensor = self.scorer(slices.vectors).squeeze(-1)
        return scores


class CentredPooling(WeightedPooling):
    """r_i = softmax_i(L . z_i + beta [i is the slice of interest]): Eq. 3, told which slice it is judging.

    Training moves beta from 1, by how far a slice's label follows its neighbours: 0 is `weighted`, and a large
    beta is `none`. Half of the loss is on the slice alone, so that a slice's own evidence is trained too.
    """

    own_loss = 0.5
    _PACE = 100.0
    """Adam moves every parameter alike, and one number must travel as far as a layer's weights do together."""

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden)
        self.centre = nn.Parameter(torch.zeros(()))

    def scores(self, slices: Slices) -> Tensor:
        return super().scores(slices) + (1 + self._PACE * self.centre) * _is_centre(slices)


class HybridPooling(CentredPooling):
    """`centred`, on vectors that join attention with the patches' standard deviation.

    Attention can learn a small cohort by heart, and the deviation gives it less to do. The estimators add a
    linear path to this pooling.
    """

    deviation = True


class TanhPooling(WeightedPooling):
    """r_i = softmax_i(w . tanh(W z_i + b)), with W halving the width: the scorer of CARP3D's successor."""

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden)
        half = max(1, hidden // 2)
        self.scorer = nn.Sequential(nn.Linear(hidden, half), nn.Tanh(), nn.Linear(half, 1, bias=False))


class RecurrentPooling(DepthPooling):
    """hid_i = tanh(W_n z_i + W_h hid_(i-1)) from zeros at each end to the middle (Eq. 6); the two are joined.

    A missing slice leaves the state as it was. No slice has a weight of its own, so weights are NaN.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__(2 * hidden)
        self.new = nn.Linear(hidden, hidden, bias=False)
        self.carried = nn.Linear(hidden, hidden, bias=False)

    def forward(self, slices: Slices) -> tuple[Tensor, Tensor]:
        inputs, count = self.new(slices.vectors), slices.present.shape[-1]
        states = []
        for order in (range(count - 1, count // 2 - 1, -1), range(count // 2 + 1)):
            state = torch.zeros_like(inputs[:, 0])
            for i in order:
                state = torch.where(slices.present[:, i, None], (inputs[:, i] + self.carried(state)).tanh(), state)
            states.append(state)
        return torch.cat(states, -1), torch.full_like(slices.log_mass, torch.nan)


POOLINGS: dict[str, type[DepthPooling]] = {
    "none": NoPooling,
    "naive": NaivePooling,
    "average": AveragePooling,
    "rnn": RecurrentPooling,
    "weighted": WeightedPooling,
    "tanh": TanhPooling,
    "centred": CentredPooling,
    "hybrid": HybridPooling,
}
