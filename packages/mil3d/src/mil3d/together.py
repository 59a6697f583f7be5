"""Several networks trained in the same kernels. One small network leaves a GPU mostly idle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mil3d.bags import Window
from mil3d.network import MILNetwork
from mil3d.training import Member, Schedule, batches, loss_of, optimise, take_raw_features


class _Loss(nn.Module):
    """A network's loss as a module, which is the form that `functional_call` takes."""

    def __init__(self, network: MILNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
        return loss_of(self.network, self.network.attention(features, mask)[0], targets)


def train_together(members: Sequence[Member], windows: Sequence[Window], schedule: Schedule) -> None:
    """As `train` for each member, except that all take as many steps as the one with the most bags."""
    template = _Loss(members[0].network).train()
    device = members[0].network.classifier.weight.device
    table, numbered = _upload(windows, device)
    steps = max(schedule.steps(len(member.rows)) for member in members)
    streams = [batches([numbered[i] for i in p.rows], p, schedule, steps) for p in members]
    mean, scale = (
        torch.from_numpy(np.stack([getattr(member.scaling, name) for member in members])).to(device)
        for name in ("mean", "scale")
    )
    parameters, _ = torch.func.stack_module_state([_Loss(member.network).train() for member in members])

    def one_loss(own: dict[str, Tensor], features: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
        value: Tensor = torch.func.functional_call(template, own, (features, mask, targets))
        return value

    def loss(drawn: Sequence[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
        rows = _stack_rows(drawn).to(device)
        features = table[rows.clamp(min=0)].sub_(mean[:, None, None, None]).div_(scale[:, None, None, None])
        targets = torch.stack([targets for _, _, targets in drawn]).to(device)
        losses: Tensor = torch.vmap(one_loss, randomness="different")(parameters, features, rows >= 0, targets)
        return losses.sum()

    optimise(parameters.values(), map(loss, zip(*streams, strict=True)), schedule, steps)
    for number, member in enumerate(members):
        _Loss(member.network).load_state_dict({name: values[number] for name, values in parameters.items()})
        take_raw_features(member)


def _upload(windows: Sequence[Window], device: torch.device) -> tuple[Tensor, list[list[Any]]]:
    """Every patch variant as a row of one table on the device, and the windows with row numbers for features."""
    numbered: list[list[Any]] = []
    parts, total = [], 0
    for window in windows:
        numbered.append([])
        for item in window:
            if item is None:
                numbered[-1].append(None)
                continue
            count = item.shape[0] * item.shape[1]
            parts.append(torch.tensor(item, device=device).view(count, -1))
            numbered[-1].append(np.arange(total, total + count).reshape(*item.shape[:2], 1))
            total += count
    return torch.cat(parts), numbered


def _stack_rows(drawn: Sequence[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    """(members, batch, slices, patches) row numbers, -1 for padding."""
    batch, depth, width = np.max([mask.shape for _, mask, _ in drawn], axis=0).tolist()
    stacked = torch.full((len(drawn), batch, depth, width), -1)
    for target, (rows, mask, _) in zip(stacked, drawn, strict=True):
        start = (depth - mask.shape[1]) // 2
        target[:, start : start + mask.shape[1], : mask.shape[2]][mask] = rows[:, 0].long()
    return stacked
