"""The encoders, as rows of data."""

from typing import Any

from pathfeat.ctranspath import ConvolutionalStem
from pathfeat.spec import EncoderSpec


def _swiglu(*arguments: Any, **settings: Any) -> Any:
    from timm.layers.mlp import SwiGLUPacked  # Importing timm takes seconds.

    return SwiGLUPacked(*arguments, **settings)


# Drawing a billion random weights, only to replace them, takes a quarter of a minute.
_TRANSFORMER = {"img_size": 224, "init_values": 1e-5, "weight_init": "skip"}
_SWIGLU = {"mlp_ratio": 5.33334, "mlp_layer": _swiglu, "act_layer": "silu"}
_BIOPTIMUS: dict[str, Any] = {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)}

CATALOGUE = {
    spec.name: spec
    for spec in (
        EncoderSpec("resnet50", "resnet50", "timm/resnet50.tv_in1k", removed=("layer4",)),
        EncoderSpec(
            "resnet18",
            "resnet18",
            "timm/resnet18.tv_in1k",
            input_px=256,
            removed=("layer4",),
            stages=(2, 3),
            takes_bf16=True,
        ),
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
            **_BIOPTIMUS,
            arguments=_TRANSFORMER | {"global_pool": "token"},
            augmented=False,
        ),
        EncoderSpec(
            "gigapath",
            "vit_giant_patch14_dinov2",
            "prov-gigapath/prov-gigapath",
            margin_px=16,
            interpolation="bicubic",
            arguments=_TRANSFORMER | {"patch_size": 16, "mlp_ratio": 5.33334, "global_pool": "token"},
            augmented=False,
        ),
        EncoderSpec(
            "uni2-h",
            "vit_giant_patch14_reg4_dinov2",
            "MahmoodLab/UNI2-h",
            arguments=_TRANSFORMER | {"depth": 24, "reg_tokens": 8},
            augmented=False,
        ),
        EncoderSpec(
            "h0-mini",
            "vit_base_patch14_reg4_dinov2",
            "bioptimus/H0-mini",
            interpolation="bicubic",
            **_BIOPTIMUS,
            arguments=_TRANSFORMER | _SWIGLU,
            augmented=False,
        ),
        EncoderSpec("phikon", "vit_base_patch16_224", "owkin/phikon", augmented=False),
        EncoderSpec("phikon-v2", "vit_large_patch16_224", "owkin/phikon-v2", arguments=_TRANSFORMER, augmented=False),
        *(
            EncoderSpec(
                hub_name.lower(),
                f"vit_{size}_patch14_reg4_dinov2",
                f"histai/{hub_name}",
                interpolation="bicubic",
                mean=(0.7068, 0.5755, 0.722),
                std=(0.195, 0.2316, 0.1816),
                arguments=_TRANSFORMER | _SWIGLU | {"mlp_ratio": mlp_ratio},
                augmented=False,
            )
            for hub_name, size, mlp_ratio in (("hibou-b", "base", 4096 / 768), ("hibou-L", "large", 5472 / 1024))
        ),
        EncoderSpec(
            "midnight",
            "vit_giant_patch14_dinov2",
            "kaiko-ai/midnight",
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
            arguments=_TRANSFORMER | {"global_pool": ""},
            augmented=False,
            mean_of_tokens_from=1,
        ),
        EncoderSpec(
            "dinov2-small",
            "vit_small_patch14_dinov2",
            "facebook/dinov2-small",
            interpolation="bicubic",
            arguments=_TRANSFORMER,
            augmented=False,
        ),
    )
}

UNMARKED = {
    "b2f627db",  # resnet50
    "a6fbce84",  # ctranspath
    "8d8f2e86",  # uni
    "0f5f7538",  # virchow2
    "c5c26d99",  # h-optimus-0
    "68b487e5",  # gigapath
    "aaa2ddf5",  # resnet18.a1_in1k
    "c8ff259a",  # test_resnet
}
"""The digests of the encoders whose features the first release stored under a key without one."""
