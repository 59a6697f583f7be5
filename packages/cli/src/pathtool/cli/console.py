"""What the terminal shows. Results go to standard output; progress and errors to standard error."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from pathtool.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

    from pathtool.batch.running import Outcomes
    from pathtool.evaluation.metrics import Metrics
    from pathtool.trained import TrainedCard

_LOG_EVERY_S = 30


@cache
def _bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn())
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *columns,
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=600,
    )


def say(text: str) -> None:
    _bars().console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def show_progress(description: str, total: float) -> Iterator[Advance]:
    """A bar with the time remaining; in a log file, a line every half minute."""
    bars, started = _bars(), time.monotonic()
    task, done, logged = bars.add_task(description, total=total, visible=bool(total)), 0.0, started

    def advance(amount: float) -> None:
        nonlocal done, logged
        done, now = done + amount, time.monotonic()
        bars.advance(task, amount)
        if not bars.console.is_terminal and now - logged > _LOG_EVERY_S and 0 < done < total:
            say(f"{description}: {done / total:.0%}, {_clock((now - started) * (total / done - 1))} remaining")
            logged = now

    if bars.console.is_terminal:
        bars.start()
    try:
        yield advance
    finally:
        bars.remove_task(task)
        if bars.console.is_terminal and not bars.tasks:
            bars.stop()
    if total:
        say(f"{description}: done in {_clock(time.monotonic() - started)}")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + self.format(record))


def show_evaluation(metrics: "Metrics", out: Path) -> None:
    low, high = metrics.auc_ci
    typer.echo(f"AUC {metrics.auc:.3f} (95% interval {low:.3f} to {high:.3f})\n  {out / 'report.html'}")
    for warning in metrics.warnings:
        say(f"Warning: {warning}")


def show_model(card: "TrainedCard", out: Path, *more: str) -> None:
    """What `train` and `adapt` end with."""
    from pathtool.evaluation.adaptation import NAMES

    if interval := card.training.held_out_auc_ci:
        typer.echo(f"AUC on patients left out: {with_interval(card.training.held_out_auc, interval)}")
    if card.adaptation and (out / "report.html").is_file():
        for name, model in card.adaptation.models.items():
            if name != "adapted":
                typer.echo(f"  with {NAMES[name]}: {with_interval(model.auc, model.auc_ci)}")
        more = (*more, f"The comparison: {out / 'report.html'}")
    for line in more:
        typer.echo(line)
    for caution in card.cautions():
        say(f"Warning: {caution}")


def with_interval(value: float | None, interval: tuple[float, float]) -> str:
    return f"{value:.2f} (95% interval {interval[0]:.2f} to {interval[1]:.2f})"


def finish(outcomes: "Outcomes[Any]") -> None:
    """Exit with status 1 if any input failed. Each failure has been told already."""
    if outcomes.failed:
        if outcomes.done:
            say(f"{len(outcomes.failed)} of {len(outcomes.failed) + len(outcomes.done)} inputs failed.")
        raise typer.Exit(1)
