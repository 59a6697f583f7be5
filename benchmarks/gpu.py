"""Check the CUDA path against the CPU, then time it on a full-size biopsy. It needs 30 GB of temporary disk."""

import os
import shutil

import numpy as np
import torch

import usual
from full_size import SLAB, write_large_slide, write_wide_volume
from pathfeat import load_encoder
from pathio import Biopsy, Patching, open_slide, open_volume
from pathio.biopsy.patches import cut_biopsy
from pathio.parallel import usable_cores
from pathtool.encoding.recipe import Compute, Recipe, SlideRecipe
from pathtool.encoding.slides import SlideEncoder
from pathtool.encoding.volumes import PixelStack, VolumeEncoder
from workspace import measure, timed, workspace

SLICES = 720


def usual_rate(path):
    workers, network = usable_cores(), usual.TruncatedResNet()
    batches = usual.loader(usual.VolumePatches(path, range(min(SLICES, SLAB * workers))), 256, workers)
    usual.encode(network, batches, "cuda")  # The first pass starts the workers, and is not timed.
    features, seconds = timed(lambda: usual.encode(network, batches, "cuda"))
    return len(features) / seconds


def main(folder):
    print(f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}, {usable_cores()} cores")
    if not (path := folder / "full.ome.zarr").exists():
        write_wide_volume(path, SLICES)
        os.sync()
    shutil.rmtree(cache := folder / "cache", ignore_errors=True)
    biopsy, compute, encoder = Biopsy(open_volume(path)), Compute("cuda", cache=cache), load_encoder(device="cuda")
    patches = next(cut_biopsy(biopsy, [0], Patching()))[1].pixels
    expected = usual.encode(usual.TruncatedResNet(), usual.loader(usual.VolumePatches(path, [0]), 8))
    print(f"least cosine with the usual loop on the CPU: {usual.least_cosine(encoder.encode(patches), expected):.6f}")
    many = np.concatenate([patches] * 50)
    print(f"the encoder alone: {len(many) / timed(lambda: encoder.encode(many))[1]:.0f} patches a second")

    stack = PixelStack(biopsy, VolumeEncoder(Recipe("resnet50"), Compute("cuda", cache=cache / "api")))
    ours = SLICES * len(patches) / timed(lambda: stack.encode_missing(stack.slices, compute.progress))[1]
    theirs = usual_rate(path)
    print(f"{SLICES * len(patches)} patches from files: {ours:.0f} a second")
    print(f"the usual loop, on a part: {theirs:.0f} a second; ours is {ours / theirs:.1f}x")

    write_large_slide(folder / "slide.tiff", 20, 1.0)
    slides = SlideEncoder(SlideRecipe(), compute.load(SlideRecipe()), compute)
    encoded, seconds = timed(lambda: slides.encode(open_slide(folder / "slide.tiff")))
    print(f"a JPEG slide, as windows: {len(encoded.grid.positions) / seconds:.0f} tiles a second")
    cells = slides.encoder.encode(patches), Compute("cpu", "fp32").load(SlideRecipe()).encode(patches)
    print(
        f"least cosine of its cells with the CPU's: {usual.least_cosine(*(c.reshape(len(c), -1) for c in cells)):.6f}"
    )

    measure("demo triage", "demo", "triage", "--out", folder / "demo")
    run = ["triage", "run", path, "--model", folder / "demo/triage/model", "--out", folder / "results", "--overwrite"]
    measure("triage run, full size", *run, "--cache", cache / "whole")
    measure("triage run --search, full size", *run, "--cache", cache / "search", "--search")


if __name__ == "__main__":
    with workspace(__doc__) as (place, _):
        main(place)
