"""`pathtool encode`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pathtool.cli import options as o
from pathtool.cli.console import finish

app = typer.Typer()


@app.command(epilog="Example: pathtool encode biopsies/ --out features/")
def encode(
    paths: Annotated[list[Path], typer.Argument(help="Volumes, slides, or folders of them.")],
    out: o.Out,
    file_format: Annotated[
        Literal["zarr", "h5"], typer.Option("--format", help="h5 also writes TRIDENT's layout, for slides.")
    ] = "zarr",
    overwrite: o.Overwrite = False,
    encoder: o.Encoder = "resnet50",
    weights: o.Weights = None,
    patch_um: o.PatchUm = 256.0,
    augmentations: o.Augmentations = 0,
    normalisation: o.Normalisation = "safe",
    colour: o.Colour = "fluorescence",
    voxel_um: o.VoxelUm = None,
    nuclear: o.Nuclear = None,
    cytoplasm: o.Cytoplasm = None,
    depth_axis: o.DepthAxis = None,
    mpp: o.Mpp = None,
    normalise_stain: o.NormaliseStain = False,
    segmenter: o.Segmenter = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    scheduler: o.Scheduler = None,
) -> None:
    """Turn tissue patches into features. Other commands use them when given the folder as --cache."""
    from pathtool.encoding.encode import Encoding
    from pathtool.encoding.reading import parse_reading

    outcomes = Encoding(
        o.compute(device, precision, out, scheduler),
        o.recipe(encoder, weights, patch_um, augmentations, normalisation, colour),
        o.slide_recipe(encoder, weights, patch_um, normalise_stain, segmenter),
        parse_reading(voxel_um, nuclear, cytoplasm, depth_axis),
        mpp,
        file_format,
        overwrite,
    ).run(paths)
    for path in outcomes.done.values():
        typer.echo(path)
    finish(outcomes)
