"""A network with its preprocessing and pooling: uint8 patches in, features out."""

import math
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pathfeat.errors import PathfeatError
from pathfeat.spec import EncoderSpec


class Prepared(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: EncoderSpec, network: nn.Module, cells: int | None = None) -> None:
        super().__init__()
        if isinstance(spec.architecture, str):  # Nothing is certain of a user's own network.
            _fold_batch_norms(network)
            network = network.to(memory_format=torch.channels_last)
        self.spec, self.cells = spec, cells
        self.network: Any = network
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
        """(N, H, W, 3) uint8, of any size, to float32 (N, width), or with `cells` to (N, cells, cells, width)."""
        kept = slice(self.spec.margin_px, self.spec.margin_px + self.spec.input_px)
        pixels = resized(patches, self.spec)[:, kept, kept].permute(0, 3, 1, 2).float()
        batch = ((pixels - self.mean) / self.std).to(self._input_dtype)
        with torch.autocast(batch.device.type, torch.float16) if self._autocast else nullcontext():
            outputs = self._outputs(batch)
        return torch.cat([self._pooled(output.float()) for output in outputs], -1)

    def _outputs(self, batch: Tensor) -> list[Tensor]:
        """Each is vectors, tokens, or feature maps as (N, width, rows, columns)."""
        network, stages = self.network, list(self.spec.stages)
        if stages:
            return list(network.forward_intermediates(batch, indices=stages, stop_early=True, intermediates_only=True))
        if self.cells and isinstance(self.spec.architecture, str):
            maps = network.forward_features(batch)
            if maps.ndim == 4:
                return [maps.permute(0, 3, 1, 2) if getattr(network, "output_fmt", None) == "NHWC" else maps]
            whole = network.forward_head(maps) if self.spec.mean_of_tokens_from is None else maps[:, 0]
            if (first := getattr(network, "num_prefix_tokens", None)) is None:
                return [whole]
            # A transformer's patch tokens are its feature map. Every cell also keeps the class token.
            side = math.isqrt(maps.shape[1] - first)
            return [whole[..., None, None], torch.unflatten(maps[:, first:].transpose(1, 2), 2, (side, side))]
        output = network(batch)
        wanted = (2, 4) if self.spec.mean_of_tokens_from is None else (3,)
        if not isinstance(output, Tensor) or output.ndim not in wanted:
            given = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise PathfeatError(
                f"{self.spec.name} gives {given}. Wrap it in a module that gives (N, width) "
                "or (N, width, rows, columns), and give that as `encoder`."
            )
        return [output]

    def _pooled(self, output: Tensor) -> Tensor:
        if output.ndim == 4:
            return _in_cells(output, self.cells) if self.cells else output.mean((2, 3))
        if (first := self.spec.mean_of_tokens_from) is not None:
            output = torch.cat([output[:, 0], output[:, first:].mean(1)], 1)
        return output[:, None, None] if self.cells else output


def _in_cells(maps: Tensor, cells: int) -> Tensor:
    """The mean over each cell's area, so that the mean of the cells is that of the map, whatever its size."""
    for axis in (2, 3):
        size = maps.shape[axis]
        if (repeats := cells // math.gcd(size, cells)) > 1:
            maps = torch.stack([maps] * repeats, axis + 1).flatten(axis, axis + 1)
        maps = torch.unflatten(maps, axis, (cells, -1)).mean(axis + 1)
    return maps.permute(0, 2, 3, 1)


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
