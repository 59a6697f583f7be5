"""The paper's member: a Residual Attention Network trained from pixels. At full size it needs a GPU."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ihcreq.members.attention_network import ResidualAttentionNetwork
from ihcreq.members.augment import MARGIN, augment
from ihcreq.members.checkpoint import restore_checkpoint, save_checkpoint
from ihcreq.members.interface import Runtime, TrainingSet
from ihcreq.slides import Tiles
from mil3d import seeded


@dataclass(frozen=True)
class ResidualAttention:
    """The defaults are the paper's. Each tile is seen with its surroundings, `side_um` across, so none is missed."""

    name: ClassVar[str] = "resattn"
    folds: ClassVar[int] = 3
    needs_pixels: ClassVar[bool] = True
    channels: int = 128
    side_um: float = 448.0
    side_px: int = 448
    epochs: int = 200
    """An epoch draws as many ambiguous tiles as there are, and as many certain ones."""
    batch_size: int = 16
    learning_rate: float = 1e-4

    @classmethod
    def small(cls, **settings: Any) -> "ResidualAttention":
        """The same layers at a size that trains on a CPU."""
        return replace(cls(channels=16, side_um=256.0, side_px=96, epochs=20, learning_rate=1e-3), **settings)

    def build(self) -> nn.Module:
        return ResidualAttentionNetwork(self.channels)

    def train(self, training: TrainingSet, seed: int, runtime: Runtime) -> nn.Module:
        """Each epoch is seeded on its own, so a resumed run ends where an unbroken one would."""
        device = torch.device(runtime.device)
        with seeded(seed, torch.device("cpu")):
            network = self.build().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        key = hashlib.sha256(repr((self, training.name, seed)).encode()).hexdigest()[:16]
        checkpoint = runtime.checkpoints / f"{key}.safetensors" if runtime.checkpoints else None
        done = restore_checkpoint(checkpoint, network, optimiser) if checkpoint else 0
        runtime.advance(done / self.epochs)
        for epoch in range(done, self.epochs):
            random = np.random.default_rng((seed, epoch))
            with seeded(int(random.integers(2**31)), device):
                for _ in range(math.ceil(2 * training.ambiguous.count / self.batch_size)):
                    optimiser.zero_grad()
                    self._loss(network, training, random).backward()  # type: ignore[no-untyped-call]
                    optimiser.step()
            if checkpoint:
                save_checkpoint(checkpoint, network, optimiser if epoch + 1 < self.epochs else None, epoch + 1)
            runtime.advance(1 / self.epochs)
        assert isinstance(network, nn.Module)
        return network.eval()

    @torch.inference_mode()
    def logits(self, networks: Sequence[nn.Module], tiles: Tiles) -> NDArray[np.float64]:
        batches = []
        for start in range(0, len(tiles), self.batch_size):
            rows = range(start, min(start + self.batch_size, len(tiles)))
            images = _images([tiles.pixels(row, self.side_um, self.side_px) for row in rows], networks[0])
            batches.append([network(images).cpu().numpy() for network in networks])
        return np.concatenate(batches, axis=1, dtype=np.float64)

    def saliency(self, networks: Sequence[nn.Module], tiles: Tiles, index: int) -> NDArray[np.float32]:
        """(side_px, side_px) from 0 to 1: the pixels that make a tile ambiguous, by guided backpropagation."""
        images = _images([tiles.pixels(index, self.side_um, self.side_px)], networks[0]).requires_grad_()
        # Guided: a ReLU passes back only the gradient that is positive.
        hooks = [
            layer.register_full_backward_hook(lambda _, into, __: (into[0].clamp(min=0),))
            for network in networks
            for layer in network.modules()
            if isinstance(layer, nn.ReLU)
        ]
        try:
            (gradient,) = torch.autograd.grad(torch.cat([network(images) for network in networks]).sum(), images)
        finally:
            for hook in hooks:
                hook.remove()
        strength: NDArray[np.float32] = gradient[0].abs().amax(0).cpu().numpy()
        return (strength / max(float(np.percentile(strength, 99.5)), 1e-30)).clip(0, 1)

    def _loss(self, network: nn.Module, training: TrainingSet, random: np.random.Generator) -> Tensor:
        half, source_px = self.batch_size // 2, round(MARGIN * self.side_px)
        drawn = [*training.ambiguous.draw(half, random), *training.certain.draw(half, random)]
        source_um = source_px * self.side_um / self.side_px
        images = augment(
            _images([tiles.pixels(row, source_um, source_px) for tiles, row in drawn], network), self.side_px
        )
        with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda and torch.cuda.is_bf16_supported()):
            logits = network(images.contiguous(memory_format=torch.channels_last))
        targets = torch.tensor([1.0] * half + [0.0] * half, device=images.device)
        return functional.binary_cross_entropy_with_logits(logits.float(), targets)


def _images(pixels: Sequence[NDArray[np.uint8]], network: nn.Module) -> Tensor:
    return torch.from_numpy(np.stack(pixels)).to(next(network.parameters()).device).permute(0, 3, 1, 2) / 255
