"""The encoders, as rows of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pathfeat.ctranspath import ConvolutionalStem
from pathfeat.errors import PathfeatError

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    architecture: str
    """A timm model name."""
    hub_id: str | None
    input_px: int = 224
    interpolation: str = "bilinear"
    mean: Colour = (0.485, 0.456, 0.406)
    std: Colour = (0.229, 0.224, 0.225)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    removed: tuple[str, ...] = ()
    """Layers that are cut off. The classifier always is."""
    augmented: bool = True
    """False for an encoder that was trained to ignore flips and brightness."""


CATALOGUE = {
    spec.name: spec
    for spec in (
        EncoderSpec("resnet50", "resnet50", "timm/resnet50.tv_in1k", removed=("layer4",)),
        EncoderSpec(
            "ctranspath",
            "swin_tiny_patch4_window7_224",
            "1aurent/swin_tiny_patch4_window7_224.CTransPath",
            arguments={"embed_layer": ConvolutionalStem},
            augmented=False,
        ),
    )
}


def find_spec(name: str) -> EncoderSpec:
    """A row of the catalogue, or one made from timm's own description of the model of that name."""
    if name in CATALOGUE:
        return CATALOGUE[name]
    import timm  # Importing it takes seconds.

    try:
        config = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise PathfeatError(
            f"There is no encoder {name}. Give {', '.join(CATALOGUE)} or a timm model such as "
            "resnet18.a1_in1k, or several joined by +."
        ) from error
    assert config is not None
    red, green, blue = config.mean
    red_std, green_std, blue_std = config.std
    return EncoderSpec(
        name,
        name,
        config.hf_hub_id,
        input_px=config.input_size[-1],
        interpolation="bicubic" if config.interpolation == "bicubic" else "bilinear",
        mean=(red, green, blue),
        std=(red_std, green_std, blue_std),
    )
