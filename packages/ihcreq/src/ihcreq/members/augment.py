"""The paper's training alterations: affine, colour, Gaussian and frequency-domain noise."""

import math

import torch
from torch import Tensor
from torch.nn import functional

MARGIN = 1.75
"""A source tile this many times the crop's side fills the crop under every transform."""


def augment(images: Tensor, side_px: int) -> Tensor:
    """(batch, 3, H, H) from 0 to 1, to altered central crops of `side_px`. It draws on torch's generator."""
    count = len(images)

    def uniform(spread: float, *shape: int) -> Tensor:
        return (2 * torch.rand(count, *shape, device=images.device) - 1) * spread

    angle, flip = uniform(math.pi), uniform(1).sign()
    turn = torch.stack([flip * angle.cos(), -angle.sin(), flip * angle.sin(), angle.cos()], 1).view(count, 2, 2)
    stretch = torch.eye(2, device=images.device) + uniform(0.05, 2, 2)
    affine = torch.cat([turn @ stretch, uniform(0.15, 2, 1)], 2) * side_px / images.shape[-1]
    grid = functional.affine_grid(affine, [count, 3, side_px, side_px], align_corners=False)
    crops = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

    crops = crops.clamp(min=1e-3) ** (1 + uniform(0.2, 1, 1, 1) + uniform(0.1, 3, 1, 1)) * (1 + uniform(0.05, 1, 1, 1))
    spectrum = torch.fft.rfft2(crops)
    gains = 1 + uniform(0.15, 1, *spectrum.shape[2:])
    gains[..., 0, 0] = 1
    crops = torch.fft.irfft2(spectrum * gains, s=(side_px, side_px))
    return torch.clamp(crops + torch.randn_like(crops) * uniform(0.03, 1, 1, 1), 0, 1)
