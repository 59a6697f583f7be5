"""The `pathtool ihc` commands that take a SITE.toml."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pathtool.cli import options as o
from pathtool.cli.console import say
from pathtool.cli.groups import command

if TYPE_CHECKING:
    from pathtool.site.desk import OrderDesk
    from pathtool.site.shown import ShownOrder
    from pathtool.site.status import Counts

app = typer.Typer()

SiteFile = Annotated[Path, typer.Argument(metavar="SITE.toml", help="The laboratory's settings.")]
OrderId = Annotated[str, typer.Argument(metavar="ORDER", help="The order's number, from pathtool ihc orders.")]
By = Annotated[str, typer.Option(help="Your name, for the audit trail.", show_default=False)]
Reason = Annotated[str, typer.Option(help="Why, for the audit trail.", show_default=False)]
_command = partial(command, app, panel="In the laboratory")
_SLIDES_SHOWN = 20


@_command("ihc watch site.toml --once")
def watch(site: SiteFile, once: Annotated[bool, typer.Option("--once", help="Make one pass.")] = False) -> None:
    """Judge slides as they reach the scanner's folder, and order IHC as the mode allows."""
    from pathtool.site.status import site_counts
    from pathtool.site.watcher import watch

    alarms = watch(site, once)
    _show_counts(site_counts(site))
    raise typer.Exit(1 if alarms else 0)


@_command("ihc orders site.toml --json")
def orders(site: SiteFile, as_json: o.Json = False) -> None:
    """List the orders and their states."""
    found = _desk(site).orders()
    if as_json:
        typer.echo(json.dumps([order.model_dump() for order in found], indent=2))
        return
    rows = [["order", "case", "block", "level", "panel", "state", "reason"]]
    rows += [
        [each.id, each.case, each.block, each.level, each.panel, each.state, f"{each.reason} {each.case_note}".strip()]
        for each in found
    ]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    typer.echo("\n".join(lines) if found else "There are no orders.")


@_command("ihc status site.toml")
def status(site: SiteFile, as_json: o.Json = False) -> None:
    """Account for every slide. Exits with status 1 if something needs a person."""
    from pathtool.site.status import site_status

    found = site_status(site)
    if as_json:
        typer.echo(json.dumps(found.model_dump(), indent=2))
    else:
        _show_counts(found)
        undecided = [slide for slide in found.slides if slide.state in ("held", "failed", "vanished")]
        if len(undecided) > _SLIDES_SHOWN:
            typer.echo(f"The latest {_SLIDES_SHOWN} of {len(undecided)} without a decision (--json has them all):")
        for slide in undecided[-_SLIDES_SHOWN:]:
            typer.echo(f"  {slide.path}: {slide.state}: {slide.reason}")
        if partial_cases := [case for case in found.cases if case.note]:
            typer.echo(f"Open cases with a slide that is not judged: {len(partial_cases)}")
        for case in partial_cases[-_SLIDES_SHOWN:]:
            typer.echo(f"  {case.case}: {case.decision}. {case.note}")
        for alarm in found.alarms:
            say(f"Alarm: {alarm}")
    raise typer.Exit(1 if found.alarms else 0)


@_command('ihc release site.toml PT3F2A9C04B1D7E6 --by "A. Name"')
def release(site: SiteFile, order: OrderId, by: By) -> None:
    """Approve an order, and send it."""
    _show_order(_desk(site).release(order, by))


@_command('ihc cancel site.toml PT3F2A9C04B1D7E6 --by "A. Name" --reason "plainly benign"')
def cancel(site: SiteFile, order: OrderId, by: By, reason: Reason) -> None:
    """Withdraw an order. If it has gone out, a cancellation follows it."""
    _show_order(_desk(site).cancel(order, by, reason))


@_command('ihc resolve site.toml PT3F2A9C04B1D7E6 --arrived --by "A. Name"')
def resolve(
    site: SiteFile,
    order: OrderId,
    by: By,
    arrived: Annotated[bool, typer.Option("--arrived/--not-arrived", help="If not, it is sent again.")],
) -> None:
    """Say whether a message with no reply reached the laboratory's system, or that a contradicted order stands."""
    _show_order(_desk(site).resolve(order, by, arrived))


@_command('ihc stop site.toml --by "A. Name" --reason "new stainer"')
def stop(site: SiteFile, by: By, reason: Reason) -> None:
    """Send no more orders. Slides are still judged, and cancellations still go."""
    _desk(site).stop(by, reason)
    typer.echo("Ordering is stopped.")


@_command('ihc resume site.toml --by "A. Name"')
def resume(site: SiteFile, by: By) -> None:
    """Undo stop. Orders made meanwhile still wait for a person."""
    _desk(site).resume(by)
    typer.echo("Ordering is resumed.")


@_command("ihc retry site.toml")
def retry(site: SiteFile) -> None:
    """Let the watcher try again the slides that failed, and those of open cases that were not assessed."""
    typer.echo(f"Slides to try again: {_desk(site).retry()}")


@_command("ihc trail site.toml PT3F2A9C04B1D7E6")
def trail(
    site: SiteFile, order: Annotated[str | None, typer.Argument(help="Only this order's events.")] = None
) -> None:
    """Print the audit trail, a line of JSON for each event."""
    for event in _desk(site).trail(order):
        typer.echo(json.dumps(event.model_dump()))


@_command("ihc monitor site.toml --out monitoring/")
def monitor(
    site: SiteFile,
    out: o.Out,
    pathologists: Annotated[
        Path | None,
        typer.Option(help="Their own orders: case, block, and stain or ihc_requested. Default: the export."),
    ] = None,
) -> None:
    """Report order rate, failures and drift by week and scanner, and the sensitivity reached in shadow mode."""
    from pathtool.site.report import monitor

    figures = monitor(site, out, pathologists)
    if rate := figures.shadow.sensitivity:
        low, high = rate.interval
        typer.echo(f"Sensitivity in shadow mode: {rate.value:.2f} (95% interval {low:.2f} to {high:.2f})")
    typer.echo(out / "report.html")
    if figures.manifest_slides:
        typer.echo(f"{out / 'manifest.csv'}: {figures.manifest_slides} labelled slides of closed cases")
    for warning in figures.warnings:
        say(f"Warning: {warning}")


def _desk(site: Path) -> "OrderDesk":
    from pathtool.site.desk import OrderDesk

    return OrderDesk(site)


def _show_counts(found: "Counts") -> None:
    typer.echo(f"Mode:   {found.mode}" + (f", stopped by {found.stopped}" if found.stopped else ""))
    for title, counts in (("Slides:", found.slide_counts), ("Orders:", found.order_counts)):
        typer.echo(f"{title} {', '.join(f'{count} {state}' for state, count in counts.items()) or 'none'}")


def _show_order(order: "ShownOrder") -> None:
    typer.echo(f"{order.id} (case {order.case}, block {order.block}): {order.state}")
    for line in filter(None, (order.reason, order.case_note)):
        typer.echo(f"  {line}")
    raise typer.Exit(1 if order.state in ("unknown", "suppressed") else 0)
