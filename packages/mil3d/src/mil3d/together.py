"""Several networks trained in the same kernels. One small network leaves a GPU mostly idle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mil3d.bags import Window
from mil3d.objectives import Floats
from mil3d.training import Batch, Member, Schedule, batches, loss_of, optimise, take_raw_features


class _Loss(nn.Module):
    """A network's loss as a module, which is the form that `functional_call` takes."""

    def __init__(self, member: Member) -> None:
        super().__init__()
        self.network, self.objective = member.network, member.objective

    def forward(self, features: Tensor, mask: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return loss_of(self.network, self.objective, self.network.attention(features, mask)[0], targets, weights)


def train_together(members: Sequence[Member], windows: Sequence[Window], schedule: Schedule) -> Floats:
    """As `train` for each member, but all take as many steps as the one with the most bags. Gives (members, steps)."""
    modules = [_Loss(member).train() for member in members]
    device = members[0].network.classifier.weight.device
    table, numbered = _upload(windows, device)
    steps = max(schedule.steps(len(member.rows)) for member in members)
    streams = [batches(numbered, member, schedule, steps) for member in members]
    scale = torch.from_numpy(np.stack([member.scaling.scale for member in members])).to(device)
    parameters, _ = torch.func.stack_module_state(modules)

    def one_loss(own: dict[str, Tensor], *inputs: Tensor) -> Tensor:
        value: Tensor = torch.func.functional_call(modules[0], own, inputs)
        return value

    def loss(drawn: Sequence[Batch]) -> Tensor:
        rows = _stack_rows(drawn).to(device)
        origins, targets, weights = (
            torch.stack([getattr(batch, name) for batch in drawn]).to(device)
            for name in ("origins", "targets", "weights")
        )
        features = table[rows.clamp(min=0)].sub_(origins[:, :, None, None]).div_(scale[:, None, None, None])
        losses: Tensor = torch.vmap(one_loss, randomness="different")(parameters, features, rows >= 0, targets, weights)
        return losses

    losses = optimise(parameters.values(), map(loss, zip(*streams, strict=True)), schedule, steps)
    for number, (member, module) in enumerate(zip(members, modules, strict=True)):
        module.load_state_dict({name: values[number] for name, values in parameters.items()})
        take_raw_features(member)
    return losses.T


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


def _stack_rows(drawn: Sequence[Batch]) -> Tensor:
    """(members, batch, slices, patches) row numbers, -1 for padding."""
    batch, depth, width = np.max([batch.mask.shape for batch in drawn], axis=0).tolist()
    stacked = torch.full((len(drawn), batch, depth, width), -1)
    for target, (rows, mask, *_) in zip(stacked, drawn, strict=True):
        start = (depth - mask.shape[1]) // 2
        target[:, start : start + mask.shape[1], : mask.shape[2]][mask] = rows[:, 0].long()
    return stacked
