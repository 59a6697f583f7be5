"""A JPEG slide to features on the CPU, end to end: against the usual loop, and against LazySlide if it is installed."""

from functools import partial
from importlib.util import find_spec

import openslide
import timm
import torch
from safetensors.torch import save_file

import usual
from full_size import write_large_slide
from pathfeat import load_encoder
from pathio import open_slide
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.slides import SlideEncoder
from workspace import timed, workspace

SIDE = 18
"""In tiles."""
BATCHES = (1, 2, 4, 8)


def ours(path, precision, cache):
    compute = Compute("cpu", precision, cache)
    encoder = SlideEncoder(SlideRecipe(), compute.load(SlideRecipe()), compute)
    return lambda: encoder.encode(encoder.tiles(open_slide(path))).features


def usual_loop(path, network, batch, count):
    slide = openslide.OpenSlide(path)
    corners = [(256 * (n % SIDE), 256 * (n // SIDE)) for n in range(count)]
    tiles = [usual.PREPARE(slide.read_region(corner, 0, (256, 256)).convert("RGB")) for corner in corners]
    return usual.encode(network, usual.loader(tiles, batch))


def lazyslide(path, network, batch, count):
    """It is given the tiles, so finding tissue is not in its time."""
    import lazyslide as zs
    import numpy as np
    from PIL import Image
    from shapely import box
    from wsidata import open_wsi
    from wsidata.io import add_tissues

    wsi = open_wsi(path, store=None)
    add_tissues(wsi, "tissues", [box(0, 0, 256 * SIDE, 256 * (count // SIDE))])
    zs.pp.tile_tissues(wsi, 256, mpp=1.0, slide_mpp=1.0)
    settings = {"transform": lambda tile: usual.PREPARE(Image.fromarray(np.asarray(tile))), "pbar": False}
    settings |= {"batch_size": batch} if batch else {}
    return zs.tl.feature_extraction(wsi, network.eval(), device="cpu", return_features=True, **settings)


def rate(work):
    features, seconds = timed(work)
    return features, len(features) / seconds


def transformers(folder):
    """The network alone, with random weights."""
    patches = torch.randint(256, (64, 256, 256, 3), dtype=torch.uint8).numpy()
    for name in ("swin_tiny_patch4_window7_224", "vit_small_patch16_224"):
        network = timm.create_model(name, num_classes=0)
        save_file(network.state_dict(), file := folder / f"{name}.safetensors")
        inputs = torch.randn(len(patches), 3, 224, 224)
        plain = {batch: rate(partial(usual.encode, network, inputs.split(batch)))[1] for batch in (64, *BATCHES)}
        fast = {
            p: rate(partial(load_encoder(name, {name: file}, "cpu", p).encode, patches))[1] for p in ("fp32", "int8")
        }
        print(
            f"{name}: eager {plain[64]:.1f}, tuned {max(plain.values()):.1f}; ours",
            *(f"{r:.1f}" for r in fast.values()),
        )


with workspace(__doc__) as (folder, _):
    write_large_slide(path := folder / "slide.tiff", SIDE * 0.256, 1.0)
    network, count = usual.TruncatedResNet(), SIDE**2
    peers = {"the usual loop": (usual_loop, 64)} | ({"LazySlide": (lazyslide, None)} if find_spec("lazyslide") else {})
    defaults, tuned, found = {}, {}, {}
    for name, (peer, default) in peers.items():
        peer(path, network, 2, SIDE)  # Imports and first calls are left out of everyone's time.
        best = max(BATCHES, key=lambda batch, peer=peer: rate(partial(peer, path, network, batch, 3 * SIDE))[1])
        found[name], defaults[name] = rate(partial(peer, path, network, default, count))
        tuned[name] = rate(partial(peer, path, network, best, count))[1]
        print(f"{name}: {defaults[name]:.1f} tiles a second; {tuned[name]:.1f} in batches of {best}", flush=True)
    for precision in ("fp32", "int8"):
        features, speed = rate(ours(path, precision, folder / "cache"))
        ratios = ", ".join(f"{speed / theirs:.2f}x {name}" for name, theirs in defaults.items())
        print(f"pathtool {precision}: {speed:.1f}; {ratios}, {speed / max(tuned.values()):.2f}x the fastest tuned")
        print(f"  least cosine {usual.least_cosine(features, found['the usual loop']):.7f}", flush=True)
    transformers(folder)
