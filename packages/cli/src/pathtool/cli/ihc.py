"""`pathtool ihc ...`"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pathtool.cli import options as o
from pathtool.cli.console import finish, say, show_evaluation

if TYPE_CHECKING:
    from ihcreq.requester import Settings

app = typer.Typer(help="Request immunohistochemistry for ambiguous H&E slides.", no_args_is_help=True)

Slides = Annotated[list[Path], typer.Argument(help="Slides, or folders of them.")]
Table = Annotated[Path, typer.Argument(help="A table of patient, slide and ihc_requested; optionally annotations.")]
Sensitivity = Annotated[float, typer.Option(min=0.01, max=1, help="The share of needed IHC to order in advance.")]
FocusClass = Annotated[list[str] | None, typer.Option(help="The class of outline that is a focus; repeatable.")]
Kind = Annotated[
    Literal["heads", "resattn", "resattn-small"],
    o.in_panel("Model", help="heads on frozen features; the paper's network (needs a GPU); or that network, reduced."),
]
Members = Annotated[int, o.in_panel("Model", min=2, max=50, help="Networks in the ensemble.")]
Epochs = Annotated[int | None, o.in_panel("Model", min=1, help="For resattn. Default: 200, or 20 when small.")]
Turnaround = Annotated[float | None, o.in_panel("Prices", min=0, help="Turnaround saved a case. Default: 74.")]
Reporting = Annotated[float | None, o.in_panel("Prices", min=0, help="Reporting saved a case. Default: 11.")]
StainPrice = Annotated[float | None, o.in_panel("Prices", min=0, help="The price of one stain. Default: 11.")]


@app.command(epilog="Example: pathtool ihc train manifest.csv --out model/ --sensitivity 0.9 --prevalence 0.4")
def train(
    manifest: Table,
    out: o.Out,
    sensitivity: Sensitivity = 0.9,
    prevalence: Annotated[
        float | None,
        typer.Option(min=0.001, max=0.999, help="The share of your slides that need IHC. Default: the table's."),
    ] = None,
    focus_class: FocusClass = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    kind: Kind = "heads",
    members: Members = 3,
    epochs: Epochs = None,
    encoder: o.Encoder = "resnet50",
    weights: o.Weights = None,
    patch_um: o.PatchUm = 256.0,
    mpp: o.Mpp = None,
    normalise_stain: o.NormaliseStain = False,
    segmenter: o.Segmenter = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Train a model on slides and the record of which needed IHC."""
    from pathtool.ihc.manifest import Manifest
    from pathtool.ihc.train import train

    card = train(
        Manifest(manifest, mpp, focus_class or ()),
        out,
        replace(_settings(kind, members, epochs, sensitivity, seed), prevalence=prevalence),
        o.slide_recipe(encoder, weights, patch_um, normalise_stain, segmenter),
        o.compute(device, precision, cache, scheduler),
        overwrite=overwrite,
    ).card
    summary, point = card.training, card.operating_point
    typer.echo(f"Trained on {summary.slides} slides of {summary.patients} patients, with {summary.foci} foci: {out}")
    typer.echo(f"Out of fold: AUC {summary.held_out_auc:.2f}, threshold {point.threshold:.3f}")
    for name, rate in (("sensitivity", point.sensitivity), ("false-positive rate", point.false_positive_rate)):
        typer.echo(f"  {name} {rate.value:.2f} (95% interval {rate.interval[0]:.2f} to {rate.interval[1]:.2f})")
    if point.sensitivity.at_least < sensitivity:
        say(
            f"{point.sensitivity.patients} patients with IHC prove a sensitivity of only "
            f"{point.sensitivity.at_least:.2f}, at 95% confidence."
        )
    if caution := summary.caution():
        say(f"Warning: {caution}")


@app.command(epilog="Example: pathtool ihc evaluate manifest.csv --out evaluation/")
def evaluate(
    manifest: Table,
    out: o.Out,
    model: o.TestedModel = None,
    folds: o.Folds = 5,
    sensitivity: Sensitivity = 0.9,
    focus_class: FocusClass = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    turnaround_hours: Turnaround = None,
    reporting_minutes: Reporting = None,
    stain_price: StainPrice = None,
    kind: Kind = "heads",
    members: Members = 3,
    epochs: Epochs = None,
    encoder: o.Encoder = "resnet50",
    weights: o.Weights = None,
    patch_um: o.PatchUm = 256.0,
    mpp: o.Mpp = None,
    normalise_stain: o.NormaliseStain = False,
    segmenter: o.Segmenter = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Cross-validate by patient, or test a trained model on a new cohort."""
    from ihcreq.impact import Prices
    from pathtool.ihc.evaluate import Evaluation
    from pathtool.ihc.manifest import Manifest
    from pathtool.ihc.model import IhcModel

    prices = Prices(
        **_given(turnaround_hours=turnaround_hours, reporting_minutes=reporting_minutes, stain_price=stain_price)
    )
    evaluation = Evaluation(Manifest(manifest, mpp, focus_class or ()), out, prices, overwrite)
    compute = o.compute(device, precision, cache, scheduler)
    if model:
        metrics = evaluation.test(IhcModel(model, compute, o.weights_by_name(weights)))
    else:
        recipe = o.slide_recipe(encoder, weights, patch_um, normalise_stain, segmenter)
        metrics = evaluation.cross_validate(_settings(kind, members, epochs, sensitivity, seed), recipe, compute, folds)
    show_evaluation(metrics, out)


@app.command(epilog="Example: pathtool ihc run scans/ --model model/ --out results/")
def run(
    slides: Slides,
    model: o.Model,
    out: o.Out,
    overwrite: o.Overwrite = False,
    mpp: o.Mpp = None,
    weights: o.Weights = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Decide for each slide: request, no_request or not_assessed."""
    from pathtool.ihc.model import IhcModel
    from pathtool.ihc.run import Requesting

    loaded = IhcModel(model, o.compute(device, precision, cache, scheduler), o.weights_by_name(weights))
    outcomes = Requesting(loaded, mpp, overwrite).run(slides, out)
    show_decisions(outcomes.done, out)
    if caution := loaded.card.training.caution():
        say(f"Warning: {caution}")
    finish(outcomes)


@app.command(
    epilog="Example: pathtool ihc impact --positives 380 --negatives 594 --sensitivity 0.9 --false-positive-rate 0.48"
)
def impact(
    sensitivity: Annotated[float, typer.Option(min=0, max=1, help="The share of needed IHC that is ordered.")],
    false_positive_rate: Annotated[float, typer.Option(min=0, max=1, help="The share of other cases that is.")],
    positives: Annotated[int | None, typer.Option(min=0, help="Cases that need IHC.")] = None,
    negatives: Annotated[int | None, typer.Option(min=0, help="Cases that do not.")] = None,
    audit: Annotated[
        Path | None, typer.Option(help="Your own cases: ihc_requested, with reporting_minutes or turnaround_hours.")
    ] = None,
    turnaround_hours: Turnaround = None,
    reporting_minutes: Reporting = None,
    stain_price: StainPrice = None,
    as_json: o.Json = False,
) -> None:
    """What an operating point saves and costs."""
    from ihcreq.impact import Prices, expected_impact
    from pathtool.ihc.audit import read_audit

    given = _given(turnaround_hours=turnaround_hours, reporting_minutes=reporting_minutes, stain_price=stain_price)
    differences = {}
    if audit:
        site = read_audit(audit)
        positives = site.positives if positives is None else positives
        negatives = site.negatives if negatives is None else negatives
        given, differences = site.savings() | given, site.differences
    if positives is None or negatives is None:
        raise typer.BadParameter("Give --positives and --negatives, or --audit.")
    prices = Prices(**given)
    found = expected_impact(positives, negatives, sensitivity, false_positive_rate, prices)
    if as_json:
        welch = {name: {"difference": middle, "ci": ends} for name, (middle, *ends) in differences.items()}
        typer.echo(json.dumps(asdict(found) | {"prices": asdict(prices)} | ({"audit": welch} if audit else {})))
        return
    for name, (middle, low, high) in differences.items():
        typer.echo(f"With IHC, {name.replace('_', ' ')}: {middle:+.1f} (95% interval {low:.1f} to {high:.1f})")
    typer.echo(f"Turnaround saved: {found.days_saved:.1f} days, at {prices.turnaround_hours:.3g} hours a case")
    typer.echo(f"Reporting saved:  {found.hours_saved:.1f} hours, at {prices.reporting_minutes:.3g} minutes a case")
    typer.echo(f"Extra cost:       {found.extra_cost:.0f}, at {prices.stain_price:g} a stain")


@app.command(epilog="Example: pathtool ihc segmenter scans/ --masks masks/ --out segmenter/")
def segmenter(
    slides: Slides,
    out: o.Out,
    masks: Annotated[
        Path | None, typer.Option(help="A folder of <slide>_mask images. Default: learn from the built-in mask.")
    ] = None,
    steps: Annotated[int, typer.Option(min=10, help="Training steps.")] = 600,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    mpp: o.Mpp = None,
    device: o.Device = "auto",
) -> None:
    """Train a tissue mask, to give to other commands as --segmenter."""
    from pathtool.encoding.segmenters import train_segmenter

    compute = o.compute(device, "auto", None)
    card = train_segmenter(slides, out, masks, compute, mpp=mpp, steps=steps, seed=seed, overwrite=overwrite)
    typer.echo(
        f"Dice with {card.learned_from}, on the {card.slides} training slides: {card.training_dice:.3f}\n  {out}"
    )


def show_decisions(results: dict[str, Any], out: Path) -> None:
    for name, result in results.items():
        why = result["reason"] or f"score {result['score']:.3f}, threshold {result['threshold']:.3f}"
        typer.echo(f"{name}: {result['decision']} ({why})\n  {out / name / 'report.html'}")


def _given(**prices: float | None) -> dict[str, float]:
    return {name: value for name, value in prices.items() if value is not None}


def _settings(kind: str, members: int, epochs: int | None, sensitivity: float, seed: int) -> "Settings":
    from ihcreq.members.heads import Heads
    from ihcreq.members.residual_attention import ResidualAttention
    from ihcreq.requester import Settings

    if kind == "heads":
        if epochs:
            raise typer.BadParameter("--epochs is for --kind resattn.")
        return Settings(Heads(), members, sensitivity, seed=seed)
    network = ResidualAttention() if kind == "resattn" else ResidualAttention.small()
    return Settings(replace(network, epochs=epochs or network.epochs), members, sensitivity, seed=seed)
