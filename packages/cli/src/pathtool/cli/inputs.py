"""`pathtool info` and `pathtool convert`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pathtool.cli import options as o
from pathtool.cli.console import show_progress
from pathtool.cli.groups import command

app = typer.Typer()


@command(app, "info biopsy.ome.zarr")
def info(path: Annotated[Path, typer.Argument(help="A volume or a slide.")], as_json: o.Json = False) -> None:
    """Show an input's shape, channels and pixel size."""
    from pathtool.info import describe

    facts = describe(path)
    if as_json:
        typer.echo(json.dumps(facts))
        return
    for name, value in facts.items():
        text = (
            ", ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in value) if isinstance(value, list) else value
        )
        typer.echo(f"{name:11} {'unknown' if text is None else text}")


@command(app, "convert data.xml biopsy.ome.zarr --depth-axis 1")
def convert(
    volume: Annotated[Path, typer.Argument(help="A volume in any format.")],
    out: Annotated[Path, typer.Argument(help="The OME-Zarr to write.")],
    overwrite: o.Overwrite = False,
    missing_is_empty: Annotated[
        bool, typer.Option("--missing-is-empty", help="Take a volume that looks only partly copied for whole.")
    ] = False,
    *,
    reading: o.Reading,
) -> None:
    """Copy a volume to a pyramidal OME-Zarr, which keeps the options that you give."""
    from pathtool.convert import convert

    convert(volume, out, reading.options(), overwrite, show_progress, missing_is_empty)
    typer.echo(out)
