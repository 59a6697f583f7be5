"""A learned tissue mask: a small U-Net on a slide's overview."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from pathfeat.artefacts import paint_artefacts
from pathfeat.writing import whole

_CROP_PX, _BATCH = 64, 16
_PIECE_PX, _CONTEXT_PX = 1024, 32


def _block(inputs: int, outputs: int) -> nn.Sequential:
    convolutions = (nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1))
    return nn.Sequential(*(layer for conv in convolutions for layer in (conv, nn.BatchNorm2d(outputs), nn.ReLU())))


class TissueSegmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(3, 8), _block(8, 16), _block(16, 32)])
        self.up = nn.ModuleList([_block(48, 16), _block(24, 8)])
        self.out = nn.Conv2d(8, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        """(batch, 3, H, W) from 0 to 1, to logits (batch, H, W)."""
        levels = [self.down[0](images)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool2d(levels[-1], 2, ceil_mode=True)))
        x = levels.pop()
        for block, skip in zip(self.up, reversed(levels), strict=True):
            x = block(torch.cat([functional.interpolate(x, skip.shape[2:]), skip], 1))
        logits: Tensor = self.out(x)[:, 0]
        return logits

    @torch.inference_mode()
    def mask(self, overview: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """The tissue of an RGB overview of any size, at the resolution of training."""
        found = np.empty(overview.shape[:2], bool)
        padded = np.pad(overview, ((_CONTEXT_PX,) * 2, (_CONTEXT_PX,) * 2, (0, 0)), mode="edge")
        inner, side = slice(_CONTEXT_PX, -_CONTEXT_PX), _PIECE_PX + 2 * _CONTEXT_PX
        for y in range(0, overview.shape[0], _PIECE_PX):
            for x in range(0, overview.shape[1], _PIECE_PX):
                logits = self(self._images(padded[np.newaxis, y : y + side, x : x + side]))
                found[y : y + _PIECE_PX, x : x + _PIECE_PX] = (logits[0, inner, inner] > 0).cpu().numpy()
        return found

    @classmethod
    def fit(
        cls,
        examples: Sequence[tuple[NDArray[np.uint8], NDArray[np.bool_]]],
        steps: int = 600,
        seed: int = 0,
        device: torch.device | str = "cpu",
        advance: Callable[[float], None] = lambda steps: None,
    ) -> "TissueSegmenter":
        """Learn from (overview, mask) pairs, on crops with pen, dust, shadow and haze painted in."""
        random = np.random.default_rng(seed)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            model = cls().to(device)
        optimiser = torch.optim.Adam(model.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
        tissue = [np.argwhere(mask[::4, ::4]) * 4 for _, mask in examples]
        for _ in range(steps):
            chosen = random.integers(len(examples), size=_BATCH).tolist()
            crops = [paint_artefacts(*_crop(examples[i][0], examples[i][1], tissue[i], random), random) for i in chosen]
            images, masks = (np.stack(part) for part in zip(*crops, strict=True))
            targets = torch.from_numpy(masks).to(device, torch.float32)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(model(model._images(images)), targets).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
            advance(1)
        return model.eval()

    def save(self, file: str | Path) -> None:
        with whole(Path(file)) as draft:
            save_file({name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}, draft)

    @classmethod
    def load(cls, file: str | Path, device: torch.device | str = "cpu") -> "TissueSegmenter":
        model = cls()
        model.load_state_dict(load_file(file))
        return model.to(device).eval()

    def _images(self, rgb: NDArray[np.uint8]) -> Tensor:
        return torch.tensor(rgb, device=self.out.weight.device).permute(0, 3, 1, 2) / 255


def _crop(
    overview: NDArray[np.uint8], mask: NDArray[np.bool_], tissue: NDArray[np.intp], random: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Mostly near tissue, since most of a slide is glass. Turned and flipped at random."""
    near = len(tissue) and random.random() < 0.7
    centre = random.choice(tissue) + random.integers(-24, 25, 2) if near else random.integers(mask.shape)
    offsets = np.arange(_CROP_PX) - _CROP_PX // 2
    rows, columns = (
        (at + offsets * random.choice([-1, 1])).clip(0, n - 1) for at, n in zip(centre, mask.shape, strict=True)
    )
    where = (rows[:, np.newaxis], columns) if random.random() < 0.5 else (rows, columns[:, np.newaxis])
    return overview[where], mask[where]
