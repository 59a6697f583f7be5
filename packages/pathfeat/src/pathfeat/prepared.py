"""A network with its preprocessing and pooling: uint8 patches in, features out."""

from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pathfeat.catalogue import EncoderSpec


class Prepared(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: EncoderSpec, network: nn.Module) -> None:
        super().__init__()
        _fold_batch_norms(network)
        self.spec, self.network = spec, network.to(memory_format=torch.channels_last)
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1))
        self._input_dtype, self._autocast = torch.float32, False
        self.eval()

    @property
    def has_layer_norm(self) -> bool:
        return any(isinstance(layer, nn.LayerNorm) for layer in self.network.modules())

    def halve(self) -> None:
        """Compute in 16 bits. A transformer keeps its residual stream in 32, where 16 can overflow."""
        self._autocast = self.has_layer_norm
        for layer in self.network.modules():
            if not self._autocast or isinstance(layer, nn.Linear | nn.Conv2d):
                layer.half()
        self._input_dtype = torch.float16

    def forward(self, patches: Tensor) -> Tensor:
        """(N, H, W, 3) uint8, of any size, to (N, width) float32."""
        kept = slice(self.spec.margin_px, self.spec.margin_px + self.spec.input_px)
        pixels = resized(patches, self.spec)[:, kept, kept].permute(0, 3, 1, 2).float()
        batch = ((pixels - self.mean) / self.std).to(self._input_dtype)
        with torch.autocast(batch.device.type, torch.float16) if self._autocast else nullcontext():
            features: Tensor = self.network(batch).float()
        if (first := self.spec.mean_of_tokens_from) is not None:
            return torch.cat([features[:, 0], features[:, first:].mean(1)], 1)
        return features


def as_tensor(patches: NDArray[np.uint8]) -> Tensor:
    return torch.from_numpy(np.require(patches, requirements=["C", "W"]))


def resized(patches: Tensor, spec: EncoderSpec) -> Tensor:
    """(N, H, W, 3) at the network's input size, with its margin."""
    side = spec.input_px + 2 * spec.margin_px
    if patches.shape[1:3] != (side, side):
        # Only the CPU resizes bytes. Rounding elsewhere keeps every device's input the same.
        source = (patches if patches.device.type == "cpu" else patches.float()).permute(0, 3, 1, 2)
        result = functional.interpolate(source, (side, side), mode=spec.interpolation, antialias=True)
        patches = (result.round_().clamp_(0, 255) if result.is_floating_point() else result).permute(0, 2, 3, 1)
    return patches


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution before it, where the order of layers is certain."""
    for parent in list(network.modules()):
        if isinstance(parent, nn.Sequential) or type(parent).__module__ == "timm.models.resnet":
            for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                    setattr(parent, second, nn.Identity())
