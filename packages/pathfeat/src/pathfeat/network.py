"""One encoder network, made ready for a device."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pathfeat.catalogue import EncoderSpec
from pathfeat.devices import PRECISIONS
from pathfeat.errors import PathfeatError
from pathfeat.weights import load_network, weights_hash


class Network:
    def __init__(self, spec: EncoderSpec, weights: Path | None, device: torch.device, precision: str) -> None:
        self.spec, self.weights_file, self.device, self.precision = spec, weights, device, precision
        module = load_network(spec, weights)
        self.sha256 = weights_hash(module)
        _fold_batch_norms(module)
        self._dtype = PRECISIONS[precision]
        self._module = module.to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mean, self._std = (
            255 * torch.tensor(values, device=device).view(3, 1, 1) for values in (spec.mean, spec.std)
        )
        self.width: int = self(np.zeros((1, spec.input_px, spec.input_px, 3), np.uint8)).shape[1]

    @property
    def key(self) -> str:
        """A name that differs whenever the features would."""
        return f"{self.spec.name}.{self.sha256[:12]}.{self.precision}"

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """One batch, (N, H, W, 3), to (N, width)."""
        with torch.inference_mode():
            batch = torch.from_numpy(np.require(patches, requirements=["C", "W"]))
            if self.device.type == "cuda":
                batch = batch.pin_memory()
            # Bytes are a quarter of the upload that floats would be. Permuted, they are already channels-last.
            batch = batch.to(self.device, non_blocking=self.device.type == "cuda").permute(0, 3, 1, 2)
            batch = self._resize(batch)
            features = self._module(((batch - self._mean) / self._std).to(self._dtype))
            result: NDArray[np.float32] = features.float().cpu().numpy()
        if not np.isfinite(result).all():
            raise PathfeatError(
                f"{self.spec.name} gave features that are not numbers. Check its weights, or give --precision fp32."
            )
        return result

    def save_weights(self, file: Path) -> None:
        """Write the weights as they were loaded, as safetensors."""
        state = load_network(self.spec, self.weights_file).state_dict()
        save_file({name: tensor.contiguous() for name, tensor in state.items()}, file)

    def _resize(self, batch: torch.Tensor) -> torch.Tensor:
        size = (self.spec.input_px,) * 2
        if batch.shape[2:] == size:
            return batch
        # Only the CPU resizes bytes. Rounding elsewhere keeps every device's input the same.
        source = batch if self.device.type == "cpu" else batch.float()
        resized: torch.Tensor = functional.interpolate(source, size, mode=self.spec.interpolation, antialias=True)
        return resized if source is batch else resized.round_().clamp_(0, 255)


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution before it, where the order of layers is certain."""
    for parent in list(network.modules()):
        if isinstance(parent, nn.Sequential) or type(parent).__module__ == "timm.models.resnet":
            for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                    setattr(parent, second, nn.Identity())
