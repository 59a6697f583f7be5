"""`pathtool demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from pathtool.cli import options as o
from pathtool.cli.groups import command
from pathtool.cli.ihc import show_decisions
from pathtool.errors import UsageError

app = typer.Typer()


@command(app, "demo triage --out pathtool-demo")
def demo(
    job: Annotated[Literal["triage", "ihc"] | None, typer.Argument(help="Default: both.")] = None,
    out: o.Out = Path("pathtool-demo"),
    seed: o.Seed = 0,
    encoder: o.Encoder = None,
    weights: o.Weights = None,
    device: o.Device = "auto",
) -> None:
    """Make synthetic tissue, train on it, and run on a case that the model has not seen."""
    from pathtool.demo.ihc import demo_ihc
    from pathtool.demo.triage import demo_triage

    compute = o.Hardware(device).compute_in(out / "cache")
    volumes, slides = o.VolumeFeatures(encoder, weights).recipe(), o.SlideFeatures(encoder, weights).recipe()
    if job != "ihc":
        found = demo_triage(_claim(out / "triage", seed, volumes.encoder), compute, volumes, seed)
        lesion = found.unseen.lesion
        assert lesion is not None
        typer.echo(
            f"The unseen biopsy's lesion is {lesion.top_um:.0f} to {lesion.top_um + lesion.thickness_um:.0f} um deep."
        )
        for rank, chosen in enumerate(found.result.selected, 1):
            truth = "cuts the lesion" if found.unseen.is_high_grade(chosen.slice) else "no lesion"
            typer.echo(f"  {rank}. {chosen.depth_um:3.0f} um, risk {chosen.risk:.2f}: {truth}")
        typer.echo(f"Open {found.result.report}")
    if job != "triage":
        results = demo_ihc(_claim(out / "ihc", seed, slides.encoder), compute, slides, seed)
        show_decisions(results)
        site = shlex.quote(str(out / "ihc" / "site.toml"))
        typer.echo(f"A laboratory in shadow mode is ready:\n  pathtool ihc watch {site} --once")
        typer.echo(f"  pathtool ihc orders {site}")


def _claim(folder: Path, seed: int, encoder: object) -> Path:
    """The folder, if it is new or this very demo's. A demo never writes among other files."""
    stamp = f"Synthetic data made by pathtool demo, seed {seed}, encoder {encoder}. It can be deleted.\n"
    readme = folder / "README.txt"
    if folder.exists() and any(folder.iterdir()) and not (readme.is_file() and readme.read_text() == stamp):
        raise UsageError(f"{folder}: holds something other than this demo. Give another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    readme.write_text(stamp)
    return folder
