"""`pathtool review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pathtool.cli import options as o
from pathtool.cli.console import say
from pathtool.cli.groups import command

if TYPE_CHECKING:
    from pathtool.review.folder import ReviewFolder

app = typer.Typer()

Folder = Annotated[
    Path,
    typer.Argument(
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="The --out of preview, triage run, ihc run or triage sections, or a folder of slides.",
    ),
]
Blind = Annotated[
    bool | None,
    typer.Option("--blind/--no-blind", help="Hide scores and other readers' grades. Default: blind when labelling."),
]
Suggest = Annotated[
    int | None, o.in_panel("Labelling", min=1, metavar="N", help="Label the N that the ensemble disagrees on most.")
]
Grades = Annotated[
    list[str] | None,
    o.in_panel(
        "Labelling", "--grade", help="A label for slices; repeat from low risk to high. Default: as before, or 0 and 1."
    ),
]
Table = Annotated[
    Path | None,
    o.in_panel(
        "Labelling", exists=True, dir_okay=False, help="A training table: it names patients, and joins the export."
    ),
]
Export = Annotated[
    Path | None,
    o.in_panel("Labelling", file_okay=False, help="Write the tables for train to this new folder, and stop."),
]
Site = Annotated[
    Path | None,
    typer.Option(metavar="SITE.toml", exists=True, dir_okay=False, help="Show its cases and its queue of orders."),
]
Port = Annotated[int, o.in_panel("Serving", min=0, max=65535, show_default=False, help="Default: any free port.")]
ProxyHosts = Annotated[
    list[str] | None,
    o.in_panel("Serving", "--proxy-host", metavar="NAME[:PORT]", help="A reverse proxy's public name."),
]


@command(app, "review results/")
def review(
    folder: Folder,
    blind: Blind = None,
    site: Site = None,
    suggest: Suggest = None,
    grades: Grades = None,
    table: Table = None,
    export: Export = None,
    mpp: o.Mpp = None,
    port: Port = 0,
    proxy_hosts: ProxyHosts = None,
) -> None:
    """Look at results, sections or slides in the browser, and record grades for training."""
    from pathtool.review.folder import ReviewFolder
    from pathtool.review.guard import Access
    from pathtool.review.server import serve
    from pathtool.review.settings import ReviewSettings

    access = Access(proxy_hosts or ())
    under_review = ReviewFolder(ReviewSettings(folder, blind, suggest, grades or (), table, site, mpp))
    if export:
        return _export(under_review, export)

    def ready(port: int) -> None:
        typer.echo(f"http://127.0.0.1:{port}/{access.token}/")
        for host in access.proxy_hosts:
            typer.echo(f"https://{host}/{access.token}/")
        say(f"Open that address to review{', blind' if under_review.blind else ''}. Ctrl+C stops.")
        say(f"From another desk, first: ssh -N -L {port}:127.0.0.1:{port} USER@THIS-MACHINE")

    return serve(under_review, access, port, ready)


def _export(folder: "ReviewFolder", out: Path) -> None:
    from pathtool.review.export import export

    done = export(folder, out)
    for table, count in done.rows.items():
        typer.echo(f"{table}: {count} rows.")
    for training, words in done.commands.items():
        typer.echo(f"{words}\n  {training}")
    if not done.rows:
        typer.echo(f"There are no grades to train on yet. The log is in {out / 'entries.csv'}.")
    for conflict in done.conflicts:
        say(f"Labels differ for {conflict}")
    for why in done.left_out:
        say(f"Left out: {why}")
    if done.left_out:
        raise typer.Exit(1)
