"""`pathtool encode`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from pathtool.cli import options as o
from pathtool.cli.console import finish
from pathtool.cli.groups import command

app = typer.Typer()


@command(app, "encode biopsies/ --out features/")
def encode(
    *,
    paths: Annotated[list[Path], typer.Argument(help="Volumes, slides, or folders or tables of them.")],
    out: o.Out,
    file_format: Annotated[
        Literal["zarr", "h5"], typer.Option("--format", help="h5 also writes TRIDENT's layout, for slides.")
    ] = "zarr",
    overwrite: o.Overwrite = False,
    volumes: o.VolumeFeatures,
    reading: o.Reading,
    mpp: o.Mpp = None,
    slides: o.SlideFeatures,
    hardware: o.Hardware,
) -> None:
    """Turn tissue patches into features. Other commands use them when given the folder as --cache."""
    from pathtool.encoding.encode import Encoding

    compute = hardware.compute_in(out)
    # Files for other tools default to the encoder that those tools have.
    recipe = (replace(slides, encoder="resnet50") if file_format == "h5" and not slides.encoder else slides).recipe()
    outcomes = Encoding(compute, volumes.recipe(), recipe, reading.options(), mpp, file_format, overwrite).run(paths)
    for path in outcomes.done.values():
        typer.echo(path)
    finish(outcomes)
