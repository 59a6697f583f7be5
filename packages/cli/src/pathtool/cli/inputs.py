"""`pathtool info` and `pathtool convert`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pathtool.cli import options as o
from pathtool.cli.console import show_progress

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


@app.command(epilog="Example: pathtool convert data.xml biopsy.ome.zarr --depth-axis 1")
def convert(
    volume: Annotated[Path, typer.Argument(help="A volume in any format.")],
    out: Annotated[Path, typer.Argument(help="The OME-Zarr to write.")],
    overwrite: o.Overwrite = False,
    voxel_um: o.VoxelUm = None,
    nuclear: o.Nuclear = None,
    cytoplasm: o.Cytoplasm = None,
    depth_axis: o.DepthAxis = None,
) -> None:
    """Copy a volume to a pyramidal OME-Zarr, which keeps the options that you give."""
    from pathtool.convert import convert
    from pathtool.encoding.reading import parse_reading

    convert(volume, out, parse_reading(voxel_um, nuclear, cytoplasm, depth_axis), overwrite, show_progress)
    typer.echo(out)
