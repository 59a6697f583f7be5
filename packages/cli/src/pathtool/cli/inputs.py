"""`pathtool info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pathtool.cli import options as o

app = typer.Typer()


@app.command(epilog="Example: pathtool info biopsy.ome.zarr")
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
        typer.echo(f"{name:9} {'unknown' if text is None else text}")
