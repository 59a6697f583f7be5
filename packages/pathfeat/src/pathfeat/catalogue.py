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
    hub_file: str = "model.safetensors"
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

    @property
    def pooling(self) -> str:
        """Other tools pool the same network differently, so feature files say which this is."""
        if self.mean_of_tokens_from is not None:
            return f"class token and mean of tokens {self.mean_of_tokens_from} on"
        return "class token" if self.architecture.startswith("vit_") else "the network's own"


def _swiglu(*arguments: Any, **settings: Any) -> Any:
    from timm.layers.mlp import SwiGLUPacked  # Importing timm takes seconds.

    return SwiGLUPacked(*arguments, **settings)


# Drawing a billion random weights, only to replace them, takes a quarter of a minute.
_TRANSFORMER = {"img_size": 224, "init_values": 1e-5, "weight_init": "skip"}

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
        EncoderSpec(
            "uni",
            "vit_large_patch16_224",
            "MahmoodLab/UNI",
            "pytorch_model.bin",
            arguments=_TRANSFORMER,
            augmented=False,
        ),
        EncoderSpec(
            "virchow2",
            "vit_huge_patch14_224",
            "paige-ai/Virchow2",
            interpolation="bicubic",
            arguments=_TRANSFORMER
            | {"reg_tokens": 4, "mlp_ratio": 5.3375, "global_pool": "", "mlp_layer": _swiglu, "act_layer": "silu"},
            augmented=False,
            mean_of_tokens_from=5,
        ),
        EncoderSpec(
            "h-optimus-0",
            "vit_giant_patch14_reg4_dinov2",
            "bioptimus/H-optimus-0",
            "pytorch_model.bin",
            mean=(0.707223, 0.578729, 0.703617),
            std=(0.211883, 0.230117, 0.177517),
            arguments=_TRANSFORMER | {"global_pool": "token"},
            augmented=False,
        ),
        EncoderSpec(
            "gigapath",
            "vit_giant_patch14_dinov2",
            "prov-gigapath/prov-gigapath",
            "pytorch_model.bin",
            margin_px=16,
            interpolation="bicubic",
            arguments=_TRANSFORMER | {"patch_size": 16, "mlp_ratio": 5.33334, "global_pool": "token"},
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
