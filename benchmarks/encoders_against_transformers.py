"""Do the rows whose weights are saved by transformers give its features? Needs `pip install transformers`.

dinov2-small has its real weights. The others have random ones and two layers, saved as their repositories are.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers

from pathfeat import load_encoder
from pathfeat.catalogue import CATALOGUE

PATCHES = np.random.default_rng(0).integers(0, 255, (2, 28, 28, 3), np.uint8).repeat(8, 1).repeat(8, 2)
LARGE, SWIGLU = {"hidden_size": 1024, "num_attention_heads": 16}, {"patch_size": 14, "use_swiglu_ffn": True}
CONFIGS = {
    "phikon": transformers.ViTConfig(layer_norm_eps=1e-6),
    "phikon-v2": transformers.Dinov2Config(patch_size=16, **LARGE),
    "hibou-b": transformers.Dinov2WithRegistersConfig(**SWIGLU),
    "hibou-l": transformers.Dinov2WithRegistersConfig(**SWIGLU, **LARGE),
    "midnight": transformers.Dinov2Config(hidden_size=1536, num_attention_heads=24, image_size=518, **SWIGLU),
}


@torch.no_grad()
def compare(spec, theirs, weights=None):
    pixels = torch.tensor((PATCHES / 255 - spec.mean) / spec.std).float().permute(0, 3, 1, 2)
    tokens = theirs.eval()(pixels).last_hidden_state
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1) if spec.mean_of_tokens_from else tokens[:, 0]
    ours = load_encoder(spec, weights, "cpu").encode(PATCHES)
    print(f"{spec.name}: the largest difference is {np.abs(ours - expected.numpy()).max():.1e}")


compare(CATALOGUE["dinov2-small"], transformers.AutoModel.from_pretrained("facebook/dinov2-small", use_kernels=False))
for name, config in CONFIGS.items():
    config.num_hidden_layers, spec = 2, CATALOGUE[name]
    network = transformers.AutoModel.from_config(config)
    for weights in network.parameters():
        weights.data += 0.02 * torch.randn_like(weights)
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        shallow = replace(spec, arguments={**spec.arguments, "depth": 2})
        compare(shallow, network, {name: Path(folder) / "model.safetensors"})
