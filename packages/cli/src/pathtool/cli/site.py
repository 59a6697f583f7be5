"""The `pathtool ihc` commands that take a SITE.toml."""

import typer

app = typer.Typer()
