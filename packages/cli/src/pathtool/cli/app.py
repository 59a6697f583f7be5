"""The `pathtool` command."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

from pathtool.cli import demo, encode, ihc, inputs, preview, review, site, triage
from pathtool.cli.console import LogLines, say
from pathtool.errors import UsageError, explain

app = typer.Typer(
    help="Point a pathologist at what matters. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(preview.app)
app.add_typer(inputs.app)
app.add_typer(encode.app)
app.add_typer(triage.app, name="triage")
ihc.app.add_typer(site.app)
app.add_typer(ihc.app, name="ihc")
app.add_typer(review.app)


def _show_version(asked: bool) -> None:
    if asked:
        from pathtool.version import VERSION

        typer.echo(f"pathtool {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None: ...


def main() -> None:
    gc.set_threshold(200_000)  # Imports make a million objects that live on, and each collection walks them again.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Threads that spin while they wait slow training on a busy machine, and gain nothing on an idle one.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    for log in map(logging.getLogger, ("pathtool", "pathfeat", "pathio")):
        log.handlers, log.level = [LogLines()], logging.INFO
    try:
        app()
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        say(f"Error: {message}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
