"""Square millimetres a second: the whole `pathtool ihc run`, report included, against the usual loop's encoding alone.

The slide is 200 mm2 of JPEG tiles at 0.5 um a pixel; $SIDE_MM gives it another size. For a CPU with AVX2 alone, set
ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import os
import shutil

import openslide

import usual
from full_size import write_large_slide
from pathio import Tiling
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.ihc.train import train
from pathtool.phantom.slide import write_slide_cohort
from workspace import measure, timed, workspace

SIDE_MM, TILE_PX, TILE_MM2 = float(os.environ.get("SIDE_MM", 14.2)), 512, 0.256**2
MODELS = {
    "default": (SlideRecipe(), "auto"),
    "int8": (SlideRecipe(), "int8"),
    "resnet50": (SlideRecipe("resnet50", Tiling()), "fp32"),
}
RUNS = {
    "the defaults": ("default", "auto"),
    "--precision fp32": ("default", "fp32"),
    "--precision int8": ("int8", "int8"),
    "the same network: resnet50, plain grid": ("resnet50", "fp32"),
}
if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
    del RUNS["the defaults"]  # Such a CPU has no bf16, so its default is fp32.


def usual_rate(slide, network, batch, count):
    """It is given the tiles and a loaded network, so neither finding tissue nor starting is in its time."""
    across = slide.dimensions[0] // TILE_PX
    corners = [(TILE_PX * (n % across), TILE_PX * (n // across % across)) for n in range(count)]

    def loop():
        tiles = [usual.PREPARE(slide.read_region(corner, 0, (TILE_PX,) * 2).convert("RGB")) for corner in corners]
        usual.encode(network, usual.loader(tiles, batch))

    return count * TILE_MM2 / timed(loop)[1]


with workspace(__doc__) as (folder, _):
    if not (path := folder / f"slide-{SIDE_MM:g}.tiff").exists():
        write_large_slide(path, SIDE_MM)
    if not (folder / "manifest.csv").exists():
        write_slide_cohort(folder, 8)
    for name, (recipe, precision) in MODELS.items():
        if not (folder / name).exists():
            train(folder / "manifest.csv", folder / name, None, recipe, Compute("cpu", precision, folder / "training"))
    slide, network = openslide.OpenSlide(path), usual.TruncatedResNet()
    area_mm2, count = (slide.dimensions[0] / 2000) ** 2, min(192, (slide.dimensions[0] // TILE_PX) ** 2)
    usual_rate(slide, network, 2, 4)  # First calls are left out.
    plain = usual_rate(slide, network, 64, count)
    tuned = max(usual_rate(slide, network, batch, count // 4) for batch in (1, 2, 4, 8))
    print(f"{area_mm2:.0f} mm2. The usual loop: {plain:.2f} mm2 a second, and {tuned:.2f} at its best batch size")
    for name, (model, precision) in RUNS.items():
        shutil.rmtree(run := folder / "run", ignore_errors=True)
        options = ["--model", folder / model, "--device", "cpu", "--precision", precision]
        rate = area_mm2 / measure(name, "ihc", "run", path, *options, "--out", run / "out", "--cache", run / "cache")
        print(
            f"  {rate:.2f} mm2 a second: {rate / plain:.1f}x the usual loop, {rate / tuned:.1f}x it tuned", flush=True
        )
