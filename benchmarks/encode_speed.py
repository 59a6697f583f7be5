"""Encoding a compressed volume, reading included, against the usual loop in the same run."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import transforms

from pathio import Biopsy, Patching, cut_patches, open_volume
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.encoding.volumes import BiopsyFeatures
from pathtool.phantom.biopsy import PhantomBiopsy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="auto")
parser.add_argument("--slices", type=int, default=16, help="of 32 patches each; give a GPU 500")
given = parser.parse_args()
PREPARE = transforms.Compose(
    [transforms.Resize(224), transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)

with tempfile.TemporaryDirectory() as temporary:
    path = Path(temporary) / "v.ome.zarr"
    PhantomBiopsy(0, 400, 1024, 2048, 400 / given.slices).write(path)
    compute = Compute(given.device, cache=Path(temporary))
    biopsy, encoder = Biopsy(open_volume(path)), compute.load(Recipe())
    usual = timm.create_model("resnet50.tv_in1k", pretrained=True, features_only=True, out_indices=(3,))
    usual = usual.eval().to(encoder.device)

    started = time.perf_counter()
    ours = BiopsyFeatures(biopsy, Recipe(), encoder, compute.cache)
    ours.encode_all(compute)
    fast = np.concatenate([ours.features(index)[:, 0] for index in range(biopsy.n_slices)])
    fast_s = time.perf_counter() - started

    # The usual loop, as in CLAM: PIL transforms, eager fp32, batches of 64. It is lent our reader.
    started = time.perf_counter()
    patches = np.concatenate([cut_patches(section, Patching()).pixels for section in biopsy.sections()])
    reading_s, batches = time.perf_counter() - started, []
    with torch.inference_mode():
        for start in range(0, len(patches), 64):
            batch = torch.stack([PREPARE(Image.fromarray(patch)) for patch in patches[start : start + 64]])
            batches.append(usual(batch.to(encoder.device))[0].mean((2, 3)).cpu())
    usual_s = time.perf_counter() - started

print(
    f"{len(fast)} patches on {encoder.device}, {encoder.precision}; reading alone {len(fast) / reading_s:.0f} a second"
)
print(f"usual loop {len(fast) / usual_s:.1f}, pathtool {len(fast) / fast_s:.1f} a second: {usual_s / fast_s:.2f}x")
print(f"least cosine {torch.cosine_similarity(torch.cat(batches).double(), torch.tensor(fast).double()).min():.7f}")
