"""`pathtool ihc ...`"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pathtool.cli import options as o
from pathtool.cli.console import finish, say, show_evaluation, show_model, with_interval
from pathtool.cli.groups import command
from pathtool.errors import UsageError, worded

if TYPE_CHECKING:
    from ihcreq import Settings
    from pathtool.ihc.model import IhcCard
    from pathtool.results import SlideResult

app = typer.Typer(help="Request immunohistochemistry for ambiguous H&E slides.", no_args_is_help=True)

Slides = Annotated[list[Path], typer.Argument(help="Slides, or folders of them.")]
Table = Annotated[Path, typer.Argument(help="A table of patient, slide and ihc_requested; optionally annotations.")]
Prevalence = Annotated[
    float | None,
    typer.Option(min=0.001, max=0.999, help="The share of your slides that need IHC. Default: the table's."),
]
FocusClass = Annotated[list[str] | None, typer.Option(help="The class of outline that is a focus; repeatable.")]


@dataclass(frozen=True)
class Learning:
    sensitivity: Annotated[
        float, typer.Option(min=0.01, max=1, help="The share of needed IHC to order in advance.")
    ] = 0.9
    seed: o.Seed = 0
    kind: Annotated[
        str,
        o.in_panel(
            "Model", help="heads, on frozen features; resattn, the paper's network (needs a GPU); or resattn-small."
        ),
    ] = "heads"
    members: Annotated[int, o.in_panel("Model", min=2, max=50, help="Networks in the ensemble.")] = 3
    epochs: Annotated[int | None, o.in_panel("Model", min=1, help="For resattn. Default: 200, or 20 when small.")] = (
        None
    )

    def settings(self) -> "Settings":
        from ihcreq import IhcreqError, Settings, member_kind

        try:
            kind = member_kind(self.kind, **({"epochs": self.epochs} if self.epochs else {}))
        except IhcreqError as error:
            raise UsageError(worded(error)) from error
        return Settings(kind, self.members, self.sensitivity, seed=self.seed)


@dataclass(frozen=True)
class Pricing:
    turnaround_hours: Annotated[
        float | None, o.in_panel("Prices", min=0, help="Turnaround saved a case. Default: 74.")
    ] = None
    reporting_minutes: Annotated[
        float | None, o.in_panel("Prices", min=0, help="Reporting saved a case. Default: 11.")
    ] = None
    stain_price: Annotated[float | None, o.in_panel("Prices", min=0, help="The price of one stain. Default: 11.")] = (
        None
    )

    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@command(app, "ihc train manifest.csv --out model/ --sensitivity 0.9 --prevalence 0.4")
def train(
    *,
    manifest: Table,
    out: o.Out,
    prevalence: Prevalence = None,
    focus_class: FocusClass = None,
    overwrite: o.Overwrite = False,
    learning: Learning,
    mpp: o.Mpp = None,
    features: o.SlideFeatures,
    computing: o.Computing,
) -> None:
    """Train a model on slides and the record of which needed IHC."""
    from pathtool.ihc.manifest import Manifest
    from pathtool.ihc.train import train

    card = train(
        Manifest(manifest, mpp, focus_class or ()),
        out,
        replace(learning.settings(), prevalence=prevalence),
        features.recipe(),
        computing.compute(),
        overwrite=overwrite,
    ).card
    summary = card.training
    typer.echo(f"Trained on {summary.slides} slides of {summary.patients} patients, with {summary.foci} foci: {out}")
    _show_model(card, out)


@command(app, "ihc adapt local.csv --model model/ --out local-model/")
def adapt(
    *,
    manifest: Annotated[
        Path | None, typer.Argument(help="This site's labelled slides. Leave it out to move only the threshold.")
    ] = None,
    model: o.Model,
    out: o.Out,
    sensitivity: Annotated[
        float | None, typer.Option(min=0.01, max=1, help="The share of needed IHC to order. Default: the model's.")
    ] = None,
    prevalence: Prevalence = None,
    seed: o.Seed = 0,
    focus_class: FocusClass = None,
    overwrite: o.Overwrite = False,
    mpp: o.Mpp = None,
    weights: o.Weights = None,
    computing: o.Computing,
) -> None:
    """Make a model for this site from another's and a few dozen local slides."""
    from pathtool.ihc.adapt import adapt
    from pathtool.ihc.manifest import Manifest
    from pathtool.ihc.model import IhcModel

    old = IhcModel(model, computing.compute(), o.weights_by_name(weights))
    table = Manifest(manifest, mpp, focus_class or ()) if manifest else None
    card = adapt(table, old, out, sensitivity=sensitivity, prevalence=prevalence, seed=seed, overwrite=overwrite).card
    typer.echo(f"Adapted with {card.training.slides} slides: {out}" if table else f"Moved the threshold: {out}")
    _show_model(card, out)


@command(app, "ihc evaluate manifest.csv --out evaluation/")
def evaluate(
    *,
    manifest: Table,
    out: o.Out,
    testing: o.Testing,
    focus_class: FocusClass = None,
    overwrite: o.Overwrite = False,
    pricing: Pricing,
    learning: Learning,
    mpp: o.Mpp = None,
    features: o.SlideFeatures,
    computing: o.Computing,
) -> None:
    """Cross-validate by patient, or test a trained model on a new cohort."""
    from ihcreq import Prices
    from pathtool.ihc.evaluate import Evaluation
    from pathtool.ihc.manifest import Manifest
    from pathtool.ihc.model import IhcModel

    prices = Prices(**pricing.given())
    evaluation = Evaluation(Manifest(manifest, mpp, focus_class or ()), out, prices, overwrite)
    compute = computing.compute()
    testing.warn_of_unused(learning, replace(features, weights=None))
    if testing.model:
        metrics = evaluation.test(IhcModel(testing.model, compute, o.weights_by_name(features.weights)))
    else:
        metrics = evaluation.cross_validate(learning.settings(), features.recipe(), compute, testing.fold_count)
    for point in metrics.operating_points:
        typer.echo(
            f"--sensitivity {point.aim:g} ordered {point.sensitivity:.0%} of the slides that needed IHC, "
            f"and {point.false_positive_rate:.0%} of the others"
        )
    show_evaluation(metrics, out)


@command(app, "ihc run scans/ --model model/ --out results/")
def run(
    *,
    slides: Annotated[list[Path], typer.Argument(help="Slides or feature files, or folders or tables of them.")],
    model: o.Model,
    out: o.Out,
    overwrite: o.Overwrite = False,
    mpp: o.Mpp = None,
    weights: o.Weights = None,
    computing: o.Computing,
) -> None:
    """Decide for each slide: request, no_request or not_assessed."""
    from pathtool.ihc.model import IhcModel
    from pathtool.ihc.run import Requesting

    loaded = IhcModel(model, computing.compute(), o.weights_by_name(weights))
    outcomes = Requesting(loaded, mpp, overwrite).run(slides, out)
    show_decisions(outcomes.done)
    for caution in loaded.card.cautions():
        say(f"Warning: {caution}")
    finish(outcomes)


@command(app, "ihc impact --positives 380 --negatives 594 --sensitivity 0.9 --false-positive-rate 0.48")
def impact(
    *,
    sensitivity: Annotated[float, typer.Option(min=0, max=1, help="The share of needed IHC that is ordered.")],
    false_positive_rate: Annotated[float, typer.Option(min=0, max=1, help="The share of other cases that is.")],
    positives: Annotated[int | None, typer.Option(min=0, help="Cases that need IHC.")] = None,
    negatives: Annotated[int | None, typer.Option(min=0, help="Cases that do not.")] = None,
    audit: Annotated[
        Path | None, typer.Option(help="Your own cases: ihc_requested, with reporting_minutes or turnaround_hours.")
    ] = None,
    pricing: Pricing,
    as_json: o.Json = False,
) -> None:
    """What an operating point saves and costs."""
    from ihcreq import Prices, expected_impact
    from pathtool.ihc.audit import read_audit

    given = pricing.given()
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


@command(app, "ihc segmenter scans/ --masks masks/ --out segmenter/")
def segmenter(
    *,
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

    compute = o.Computing(device).compute()
    card = train_segmenter(slides, out, masks, compute, mpp=mpp, steps=steps, seed=seed, overwrite=overwrite)
    typer.echo(
        f"Dice with {card.learned_from}, on the {card.slides} training slides: {card.training_dice:.3f}\n  {out}"
    )


def _show_model(card: "IhcCard", out: Path) -> None:
    point = card.operating_point
    rates = {"sensitivity": point.sensitivity, "false-positive rate": point.false_positive_rate}
    lines = (f"  {name} {with_interval(rate.value, rate.interval)}" for name, rate in rates.items())
    show_model(card, out, f"On those patients, at its threshold of {point.threshold:.3f}:", *lines)
    if point.sensitivity.at_least < point.aim:
        say(
            f"{point.sensitivity.patients} patients with IHC prove a sensitivity of only "
            f"{point.sensitivity.at_least:.2f}, at 95% confidence."
        )


def show_decisions(results: "Mapping[str, SlideResult]") -> None:
    for name, result in results.items():
        why = result.reason or f"score {result.score:.3f}, threshold {result.threshold:.3f}"
        typer.echo(f"{name}: {result.decision} ({why})\n  {result.report}")
