"""The Residual Attention Network (Wang et al. 2017): Attention-92, with one more stage in front for 448 px."""

from torch import Tensor, nn
from torch.nn import functional

_MODULES_A_STAGE = (1, 1, 2, 3)


def _activated(channels: int, *layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(), *layers)


class ResidualUnit(nn.Module):
    """A pre-activation bottleneck."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        inner = outputs // 4
        self.start = _activated(inputs)
        self.body = nn.Sequential(
            nn.Conv2d(inputs, inner, 1, bias=False),
            _activated(inner, nn.Conv2d(inner, inner, 3, stride, 1, bias=False)),
            _activated(inner, nn.Conv2d(inner, outputs, 1, bias=False)),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if inputs != outputs or stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        started = self.start(x)
        out: Tensor = self.body(started) + (x if self.shortcut is None else self.shortcut(started))
        return out


class Hourglass(nn.Module):
    """Halves the resolution `depth` times and comes back, with a skip at each inner level."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.down, self.up = ResidualUnit(channels, channels), ResidualUnit(channels, channels)
        self.inner = nn.ModuleList(
            [Hourglass(channels, depth - 1), ResidualUnit(channels, channels)] if depth > 1 else []
        )

    def forward(self, x: Tensor) -> Tensor:
        low = self.down(functional.max_pool2d(x, 3, 2, 1))
        low = self.up(sum((branch(low) for branch in self.inner), low))
        restored: Tensor = functional.interpolate(low, x.shape[2:], mode="bilinear")
        return restored


class AttentionModule(nn.Module):
    """H(x) = (1 + M(x)) T(x): a soft mask M from 0 to 1 over the trunk T."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.first, self.last = ResidualUnit(channels, channels), ResidualUnit(channels, channels)
        self.trunk = nn.Sequential(ResidualUnit(channels, channels), ResidualUnit(channels, channels))
        pointwise = (_activated(channels, nn.Conv2d(channels, channels, 1, bias=False)) for _ in range(2))
        self.mask = nn.Sequential(Hourglass(channels, depth), *pointwise, nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        out: Tensor = self.last((1 + self.mask(x)) * self.trunk(x))
        return out


class ResidualAttentionNetwork(nn.Module):
    """(batch, 3, H, W) from 0 to 1, to one logit a tile.

    At `channels` = 128 the stages have 128, 256, 512 and 1024 channels, and 2048 features are pooled.
    """

    def __init__(self, channels: int = 128) -> None:
        super().__init__()
        width = channels // 2
        layers: list[nn.Module] = [nn.Conv2d(3, width, 7, 2, 3, bias=False), _activated(width, nn.MaxPool2d(3, 2, 1))]
        for stage, modules in enumerate(_MODULES_A_STAGE):
            layers.append(ResidualUnit(width, 2 * width, stride=2 if stage else 1))
            width *= 2
            layers += [AttentionModule(width, depth=len(_MODULES_A_STAGE) - stage) for _ in range(modules)]
        layers += [ResidualUnit(width, 2 * width, 2), *(ResidualUnit(2 * width, 2 * width) for _ in range(2))]
        self.features = nn.Sequential(*layers, _activated(2 * width, nn.AdaptiveAvgPool2d(1), nn.Flatten()))
        self.classifier = nn.Linear(2 * width, 1)
        for unit in self.modules():
            # Each unit starts as the identity, which lets so deep a network learn from a few hundred foci.
            if isinstance(unit, ResidualUnit):
                nn.init.zeros_(list(unit.body.parameters())[-1])

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.features(2 * images - 1)).squeeze(-1)
        return logits
