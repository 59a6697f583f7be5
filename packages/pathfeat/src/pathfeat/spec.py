"""What an encoder is: a network, where its weights are, how a patch is prepared for it and how it is pooled."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from pathfeat.errors import PathfeatError

Colour = tuple[float, float, float]
OWN_MODULE = "module"
"""The name of a user's own network."""


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    architecture: str | nn.Module
    """A timm model name, or a network that holds its weights and gives (N, width) or (N, width, rows, columns)."""
    hub_id: str | None = None
    hub_file: str | None = None
    """If it is not under one of the hub's two usual names."""
    input_px: int = 224
    margin_px: int = 0
    """Cropped from each side of a patch that is resized to hold it."""
    interpolation: str = "bilinear"
    mean: Colour = (0.485, 0.456, 0.406)
    std: Colour = (0.229, 0.224, 0.225)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    removed: tuple[str, ...] = ()
    """Layers that are cut off. The classifier always is."""
    augmented: bool = True
    """False for an encoder that was trained to ignore flips and brightness."""
    mean_of_tokens_from: int | None = None
    """Join the class token and the mean of the tokens from this one on, instead of the network's own pooling."""
    stages: tuple[int, ...] = ()
    """Join the means of these stages' feature maps, instead of the network's own pooling."""
    takes_bf16: bool = False
    """Whether bf16 has been shown to leave decisions as they are, so that a CPU which has it may use it unasked."""

    def __post_init__(self) -> None:
        if len(self.mean) != 3 or len(self.std) != 3 or not 0 < min(self.std) <= max(*self.std, *self.mean) <= 1:
            raise PathfeatError(f"{self.name}: `mean` and `std` must each be red, green and blue, from 0 to 1.")

    @classmethod
    def of(cls, module: nn.Module, **settings: Any) -> "EncoderSpec":
        """A user's own network, with any of `input_px`, `mean`, `std` and `interpolation`."""
        return cls(OWN_MODULE, module, **settings)

    @property
    def file_stem(self) -> str:
        return re.sub(r"[^\w.-]", "-", self.name)

    @property
    def description(self) -> dict[str, Any]:
        """All that decides the features, but for the weights and the precision, as JSON holds it."""
        own = isinstance(self.architecture, nn.Module)
        described = {
            "architecture": type(self.architecture).__name__ if own else self.architecture,
            "arguments": {key: value for key, value in self.arguments.items() if key != "weight_init"},
            "removed": self.removed,
            "input_px": self.input_px,
            "margin_px": self.margin_px,
            "interpolation": self.interpolation,
            "mean": [float(value) for value in self.mean],
            "std": [float(value) for value in self.std],
            "mean_of_tokens_from": self.mean_of_tokens_from,
            "stages": self.stages,
        }
        return dict(json.loads(json.dumps(described, default=lambda layer: layer.__name__)))

    @property
    def digest(self) -> str:
        """Of the description and, since a user edits a network of their own between runs, of that one's layers."""
        layers = self.architecture.modules() if isinstance(self.architecture, nn.Module) else ()
        text = json.dumps([self.description, *map(_layer, layers)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:8]


def _layer(layer: nn.Module) -> str:
    def plain(value: object) -> bool:
        return all(map(plain, value)) if isinstance(value, tuple | list) else isinstance(value, int | float | str)

    settings = {key: value for key, value in vars(layer).items() if plain(value) and key != "training"}
    code = getattr(layer.forward, "__code__", None)
    steps = code and (code.co_code, code.co_names, list(filter(plain, code.co_consts)))
    return repr((type(layer).__name__, settings, steps))
