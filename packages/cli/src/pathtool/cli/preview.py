"""`pathtool preview`."""

from pathlib import Path
from typing import Annotated

import typer

from pathtool.cli import options as o
from pathtool.cli.console import say, show_progress
from pathtool.cli.groups import command
from pathtool.cli.ihc import FocusClass

app = typer.Typer()


@command(app, "preview scans/ --out preview/")
def preview(
    *,
    paths: Annotated[list[Path], typer.Argument(help="Slides, volumes, or folders or tables of them.")],
    out: o.Out,
    patch_um: Annotated[float, typer.Option(min=32, max=1024, help="A patch's side, as in training.")] = 256.0,
    focus_class: FocusClass = None,
    high_risk: Annotated[list[str] | None, typer.Option(help="A high-risk label of a table; repeatable.")] = None,
    reading: o.Reading,
    mpp: o.Mpp = None,
) -> None:
    """Show what is read, what would stop train or run, and how long they would take. Needs no model."""
    from pathtool.preview import run
    from pathtool.preview.tables import Reading

    how = Reading(mpp, reading.options(), focus_class or (), high_risk or ())
    sheet = run.preview(paths, out, how, patch_um, show_progress)
    for found in sheet.previews:
        if not found.failure and (notes := [found.refusal] if found.refusal else found.warnings):
            say(f"Warning: {found.name}: {' '.join(notes)}")
    typer.echo(f"{sheet.count('ready')} ready, {sheet.count('check')} to check, {sheet.count('stops')} would stop.")
    typer.echo(f"Encoding {sheet.patches:,} patches would take {sheet.duration} on this CPU.\n  {sheet.page}")
    if sheet.problems or any(found.failure for found in sheet.previews):
        raise typer.Exit(1)
