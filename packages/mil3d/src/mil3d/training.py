"""The training loop."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mil3d.attention import Slices
from mil3d.bags import Bags, Slice, Window
from mil3d.network import MILNetwork, Patches, pack
from mil3d.scaling import FeatureRange

_SAMPLE_PATCHES = 20_000
_DEFAULT_EPOCHS, _FEWEST_STEPS, _MOST_EPOCHS = 15, 100, 50


@dataclass(frozen=True)
class Schedule:
    epochs: int | None
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_patches: int | None
    centre_only: bool

    def steps(self, bags: int) -> int:
        """By default a small cohort is passed over more often, or training would stop before it had begun."""
        steps = math.ceil((self.epochs or _DEFAULT_EPOCHS) * bags / self.batch_size)
        return (
            steps if self.epochs else max(steps, min(_FEWEST_STEPS, math.ceil(_MOST_EPOCHS * bags / self.batch_size)))
        )


@dataclass(frozen=True, eq=False)
class Member:
    """One network of an ensemble, and what it learns from."""

    network: MILNetwork
    rows: NDArray[np.intp]
    """Which of the bags."""
    targets: NDArray[np.intp]
    scaling: FeatureRange
    seed: int


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's own random state as it was."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        # torch.manual_seed alone would also reseed every GPU for a caller who asked for none.
        (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)
        yield


def survey_features(bags: Bags, random: np.random.Generator) -> FeatureRange:
    """Check every bag, and take the features' range from an equal sample of each."""
    share, sample = max(1, _SAMPLE_PATCHES // len(bags)), []
    for index in range(len(bags)):
        slices = [item for item in bags[index] if item is not None]
        sample += [item[random.permutation(len(item))[: math.ceil(share / len(slices))], 0] for item in slices]
    return FeatureRange.fit(np.concatenate(sample))


def batches(
    bags: Bags | Sequence[Window], member: Member, schedule: Schedule, steps: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Packed features, mask and targets for each step, with every class drawn equally often."""
    targets, random = member.targets, np.random.default_rng(member.seed)
    total, classes = steps * schedule.batch_size, np.unique(targets)
    queues = []
    for label in classes:
        members = np.flatnonzero(targets == label)
        passes = math.ceil(total / len(classes) / len(members))
        queues.append(np.concatenate([random.permutation(members) for _ in range(passes)]))
    order = np.column_stack([queue[: math.ceil(total / len(classes))] for queue in queues]).ravel()[:total]
    for chosen in order.reshape(-1, schedule.batch_size):
        windows = [bags[int(index)] for index in chosen]
        if schedule.centre_only:
            windows = [[window[len(window) // 2]] for window in windows]
        drawn = [[None if s is None else _draw(s, schedule.max_patches, random) for s in w] for w in windows]
        yield *pack(drawn), torch.from_numpy(targets[chosen]).long()


def _draw(features: Slice, limit: int | None, random: np.random.Generator) -> Patches:
    count, variants, _ = features.shape
    rows = random.permutation(count)[:limit] if limit and count > limit else np.arange(count)
    if len(rows) == count and variants == 1:
        return features[:, 0]
    drawn: Patches = features[rows, random.integers(variants, size=len(rows))]
    return drawn


def loss_of(network: MILNetwork, windows: Slices, targets: Tensor) -> Tensor:
    # Smoothing bounds the logits, so risks stay apart near 0 and 1 and gradients never turn denormal.
    entropy = partial(functional.cross_entropy, target=targets, label_smoothing=0.02)
    loss, share = entropy(network.classify(windows)), network.pooling.own_loss
    if share and windows.present.shape[1] > 1:
        loss = (1 - share) * loss + share * entropy(network.classify_alone(windows.centre()))
    return loss


def optimise(parameters: Iterable[Tensor], losses: Iterable[Tensor], schedule: Schedule, steps: int) -> None:
    """AdamW, its rate falling to zero over the second half."""
    optimiser = torch.optim.AdamW(parameters, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    decay = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1.0, 2 * (1 - step / steps)))
    with torch.enable_grad():
        for loss in losses:
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            decay.step()


@torch.no_grad()
def take_raw_features(member: Member) -> None:
    """End training: fold the standardisation into the first layer."""
    embed = member.network.eval().attention.embed
    embed.weight /= torch.from_numpy(member.scaling.scale).to(embed.weight.device)
    embed.bias.sub_(embed.weight @ torch.from_numpy(member.scaling.mean).to(embed.weight.device))


def train(member: Member, bags: Bags, schedule: Schedule) -> None:
    network, steps = member.network.train(), schedule.steps(len(bags))
    device = network.classifier.weight.device
    mean, scale = (torch.from_numpy(values).to(device) for values in (member.scaling.mean, member.scaling.scale))

    def loss(features: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
        slices, _ = network.attention.packed(features.to(device).sub_(mean).div_(scale), mask.to(device))
        return loss_of(network, slices, targets.to(device))

    with seeded(member.seed, device):
        losses = (loss(*batch) for batch in batches(bags, member, schedule, steps))
        optimise(network.parameters(), losses, schedule, steps)
    take_raw_features(member)
