"""ResNet blocks on cuDNN's fused kernels. Apart, each bias, sum and ReLU is another pass over the GPU's memory."""

from typing import Any

import torch
from torch import Tensor, nn

_PLAIN = {"conv1": nn.Conv2d, "conv2": nn.Conv2d, "conv3": nn.Conv2d, "act1": nn.ReLU, "act2": nn.ReLU, "act3": nn.ReLU}


def fuse_residual_blocks(network: nn.Module) -> None:
    """Replace each of timm's bottlenecks that holds only convolutions and ReLUs, its batch norms folded."""
    if not torch.backends.cudnn.is_available() or torch.version.hip:  # type: ignore[no-untyped-call]
        return
    for parent in list(network.modules()):
        for name, block in list(parent.named_children()):
            layers = {key: type(layer) for key, layer in block.named_children() if not isinstance(layer, nn.Identity)}
            layers.pop("downsample", None)
            if type(block).__module__ == "timm.models.resnet" and layers == _PLAIN:
                setattr(parent, name, _Bottleneck(block))


class _Bottleneck(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor) -> Tensor:
        block = self.block
        shortcut = x if block.downsample is None else block.downsample(x)
        for conv in (block.conv1, block.conv2):
            x = torch.cudnn_convolution_relu(x, conv.weight, *_settings(conv))
        return torch.cudnn_convolution_add_relu(x, block.conv3.weight, shortcut, 1, *_settings(block.conv3))


def _settings(conv: Any) -> tuple[Any, Any, Any, Any, int]:
    return conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups
