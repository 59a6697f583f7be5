"""The weights of a ViT or a DINOv2 as the transformers library saves them, renamed for timm's same network."""

import math
import re

import torch
from torch import Tensor
from torch.nn import functional

MARK = "embeddings.cls_token"
_UNUSED = ("pooler.", "embeddings.mask_token")
_RENAMED = {
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.register_tokens": "reg_token",
    r"^embeddings\.": "",
    r"^encoder\.layer": "blocks",
    r"^layernorm": "norm",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"attention\.output\.dense": "attn.proj",
    r"attention\.attention": "attn",
    r"intermediate\.dense|mlp\.weights_in": "mlp.fc1",
    r"output\.dense|mlp\.weights_out": "mlp.fc2",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
}


def for_timm(stored: dict[str, Tensor], tokens_across: int) -> dict[str, Tensor]:
    state = {}
    for name, tensor in stored.items():
        if not name.startswith(_UNUSED):
            for pattern, replacement in _RENAMED.items():
                name = re.sub(pattern, replacement, name)
            state[name] = tensor
    for query in [name for name in state if ".query." in name]:
        parts = [state.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        state[query.replace("query", "qkv")] = torch.cat(parts)
    registers, of_class, of_patches = "reg_token" in state, state["pos_embed"][:, :1], state["pos_embed"][:, 1:]
    if (across := math.isqrt(of_patches.shape[1])) != tokens_across:
        # As transformers does on every call. Only its networks with registers are antialiased.
        grid = of_patches.float().reshape(1, across, across, -1).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, (tokens_across,) * 2, mode="bicubic", antialias=registers)
        of_patches = grid.flatten(2).transpose(1, 2)
    if registers:  # timm then gives a position to patches alone.
        return state | {"cls_token": state["cls_token"] + of_class, "pos_embed": of_patches}
    return state | {"pos_embed": torch.cat([of_class, of_patches], 1)}
