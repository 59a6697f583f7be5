"""The training loop."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mil3d.attention import Slices
from mil3d.bags import Bags, Slice, Window
from mil3d.errors import Mil3dError
from mil3d.network import MILNetwork, Patches, pack
from mil3d.objectives import Floats, Objective
from mil3d.scaling import FeatureRange

_DEFAULT_EPOCHS, _MOST_EPOCHS = 8, 50
DIVERGED = "Training diverged: the model is no longer finite. Lower `learning_rate`, and check the features' range."


@dataclass(frozen=True)
class Schedule:
    epochs: int | None
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_patches: int | None
    centre_only: bool
    fewest_steps: int

    def steps(self, bags: int) -> int:
        """By default a small cohort is passed over more often, or training would stop before it had begun."""
        steps = math.ceil((self.epochs or _DEFAULT_EPOCHS) * bags / self.batch_size)
        return (
            steps
            if self.epochs
            else max(steps, min(self.fewest_steps, math.ceil(_MOST_EPOCHS * bags / self.batch_size)))
        )


@dataclass(frozen=True, eq=False)
class Member:
    """One network of an ensemble, and what it learns from."""

    network: MILNetwork
    rows: NDArray[np.intp]
    """Which of the bags. `objective` has a row for each."""
    objective: Objective
    scaling: FeatureRange
    jitter: NDArray[np.float32]
    """(features,): the standard deviation of a random offset, which all of a bag's patches share."""
    seed: int


class Batch(NamedTuple):
    features: Tensor
    """Packed: (patches, features)."""
    mask: Tensor
    origins: Tensor
    """(bags, features): what to subtract from each bag's patches. It is the mean, less that bag's jitter."""
    targets: Tensor
    weights: Tensor


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's own random state as it was."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        # torch.manual_seed alone would also reseed every GPU for a caller who asked for none.
        (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)
        yield


def batches(bags: Bags | Sequence[Window], member: Member, schedule: Schedule, steps: int) -> Iterator[Batch]:
    """A batch for each step, with every stratum drawn equally often."""
    objective, random = member.objective, np.random.default_rng(member.seed)
    total, sizes = steps * schedule.batch_size, np.bincount(objective.strata)
    each = math.ceil(total / len(sizes))
    queues = []
    for stratum, size in enumerate(sizes):
        rows = np.flatnonzero(objective.strata == stratum)
        queues.append(np.concatenate([random.permutation(rows) for _ in range(math.ceil(each / size))])[:each])
    targets = torch.from_numpy(objective.targets).float()
    weights = torch.from_numpy(objective.weights * (sizes / sizes.mean())[objective.strata]).float()
    for chosen in np.column_stack(queues).ravel()[:total].reshape(-1, schedule.batch_size):
        windows = [bags[index] for index in member.rows[chosen].tolist()]
        if schedule.centre_only:
            windows = [[window[len(window) // 2]] for window in windows]
        drawn = [[None if s is None else _draw(s, schedule.max_patches, random) for s in w] for w in windows]
        offsets = member.jitter * random.standard_normal((len(chosen), len(member.jitter)), np.float32)
        yield Batch(*pack(drawn), torch.from_numpy(member.scaling.mean - offsets), targets[chosen], weights[chosen])


def _draw(features: Slice, limit: int | None, random: np.random.Generator) -> Patches:
    count, variants, _ = features.shape
    rows = random.permutation(count)[:limit] if limit and count > limit else np.arange(count)
    if len(rows) == count and variants == 1:
        return features[:, 0]
    drawn: Patches = features[rows, random.integers(variants, size=len(rows))]
    return drawn


def loss_of(network: MILNetwork, objective: Objective, windows: Slices, targets: Tensor, weights: Tensor) -> Tensor:
    loss, share = objective.loss(network.classify(windows), targets, weights), network.pooling.own_loss
    if share and windows.present.shape[1] > 1:
        loss = (1 - share) * loss + share * objective.loss(network.classify_alone(windows.centre()), targets, weights)
    return loss


def optimise(parameters: Iterable[Tensor], losses: Iterable[Tensor], schedule: Schedule, steps: int) -> Floats:
    """AdamW, its rate falling to zero over the second half. Returns each step's losses."""
    optimiser = torch.optim.AdamW(parameters, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    decay = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1.0, 2 * (1 - step / steps)))
    history = []
    with torch.enable_grad():
        for loss in losses:
            optimiser.zero_grad()
            loss.sum().backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            decay.step()
            history.append(loss.tolist())
            if not np.isfinite(history[-1]).all():
                raise Mil3dError(DIVERGED)
    return np.array(history)


@torch.no_grad()
def take_raw_features(member: Member) -> None:
    """End training: fold the standardisation into the first layer."""
    embed = member.network.eval().attention.embed
    embed.weight /= torch.from_numpy(member.scaling.scale).to(embed.weight.device)
    embed.bias.sub_(embed.weight @ torch.from_numpy(member.scaling.mean).to(embed.weight.device))


def train(member: Member, bags: Bags, schedule: Schedule) -> Floats:
    """Returns each step's loss."""
    network, steps = member.network.train(), schedule.steps(len(member.rows))
    device = network.classifier.weight.device
    scale = torch.from_numpy(member.scaling.scale).to(device)

    def loss(batch: Batch) -> Tensor:
        features, mask, origins, targets, weights = (part.to(device) for part in batch)
        for patches, origin in zip(features.split(batch.mask.sum((1, 2)).tolist()), origins, strict=True):  # type: ignore[no-untyped-call]
            patches.sub_(origin)
        slices, _ = network.attention.packed(features.div_(scale), mask)
        return loss_of(network, member.objective, slices, targets, weights)

    with seeded(member.seed, device):
        losses = optimise(network.parameters(), map(loss, batches(bags, member, schedule, steps)), schedule, steps)
    take_raw_features(member)
    return losses
