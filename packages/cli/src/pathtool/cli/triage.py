"""`pathtool triage ...`"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pathtool.cli import options as o
from pathtool.cli.console import finish, say, show_evaluation, show_model, show_progress
from pathtool.cli.groups import command

if TYPE_CHECKING:
    from mil3d import MILClassifier
    from pathtool.triage.labels import Labels

app = typer.Typer(help="Find the sections of a 3D biopsy that a pathologist must read.", no_args_is_help=True)

Volumes = Annotated[list[Path], typer.Argument(help="Volumes, or folders or tables of them.")]


@dataclass(frozen=True)
class Table:
    labels: Annotated[Path, typer.Argument(help="A table of patient, volume, slice and label; or CARP3D's table.")]
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="LABEL")] = None
    """An option takes one value, so the rest of `--high-risk A B` arrive as arguments."""
    high_risk: Annotated[
        list[str] | None, typer.Option(metavar="LABEL...", help="One or more high-risk labels. Default: 1 of 0/1.")
    ] = None
    feature_files: Annotated[
        Path | None, typer.Option("--features", help="The .pt files of a CARP3D table, if they are not beside it.")
    ] = None

    def read_with(self, reading: o.Reading) -> "Labels":
        from pathtool.triage.labels import Labels

        if self.more and not self.high_risk:
            raise typer.BadParameter(f"Give one table; {self.more[0]} is one argument too many.")
        return Labels(self.labels, [*(self.high_risk or []), *(self.more or [])], reading.options(), self.feature_files)


@dataclass(frozen=True)
class Learning:
    seed: o.Seed = 0
    pooling: Annotated[
        Literal["hybrid", "centred", "none", "naive", "average", "rnn", "weighted", "tanh"],
        o.in_panel("Model", help="How a slice and its neighbours are joined."),
    ] = "hybrid"
    neighbours: Annotated[int, o.in_panel("Model", min=0, max=16, help="Context slices on each side.")] = 2
    reach_um: Annotated[float, o.in_panel("Model", min=1, help="How far the context reaches on each side.")] = 80.0
    hidden: Annotated[int, o.in_panel("Model", min=2, help="The network's width; the paper's is 512.")] = 128
    epochs: Annotated[
        int | None, o.in_panel("Model", min=1, help="Passes over the labels. Default: by cohort size.")
    ] = None
    max_patches: Annotated[
        int | None, o.in_panel("Model", min=1, help="Train on a sample of each slice's patches.")
    ] = None

    def classifier(self, members: int) -> "MILClassifier":
        from mil3d import MILClassifier

        settings = asdict(self)
        seed = settings.pop("seed")
        return MILClassifier(**settings, attention=self.hidden // 2, members=members, random_state=seed)


Members = Annotated[int, o.in_panel("Model", min=1, max=50, help="Networks in the ensemble.")]


@command(app, "triage sections biopsies/ --out to-label/")
def sections(
    *,
    volumes: Volumes,
    out: o.Out,
    count: Annotated[int, typer.Option(min=1, help="Evenly spaced sections a volume.")] = 3,
    slices: Annotated[list[int] | None, typer.Option("--slice", min=0, help="This slice instead; repeatable.")] = None,
    reading: o.Reading,
) -> None:
    """Write sections in H&E colours, and a labels.csv to fill in."""
    from pathtool.triage.sections import export_sections

    outcomes = export_sections(volumes, out, slices or count, reading.options(), show_progress)
    if outcomes.done:
        typer.echo(f"Fill in patient and label in {out / 'labels.csv'}, then give it to pathtool triage train.")
        typer.echo(f'Or label in the browser: pathtool review "{out}"')
    finish(outcomes)


@command(app, "triage train labels.csv --out model/ --high-risk GG2 GG3")
def train(
    *,
    table: Table,
    out: o.Out,
    overwrite: o.Overwrite = False,
    learning: Learning,
    members: Members = 3,
    features: o.VolumeFeatures,
    reading: o.Reading,
    computing: o.Computing,
) -> None:
    """Train a model on labelled slices."""
    from pathtool.triage.train import train

    model = train(
        table.read_with(reading),
        out,
        learning.classifier(members),
        features.recipe(),
        computing.compute(),
        overwrite=overwrite,
    )
    summary = model.card.training
    typer.echo(f"Trained on {summary.slices} slices of {summary.patients} patients: {out}")
    show_model(model.card, out)


@command(app, "triage adapt local-labels.csv --model model/ --out local-model/")
def adapt(
    *,
    table: Table,
    model: o.Model,
    out: o.Out,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    weights: o.Weights = None,
    reading: o.Reading,
    computing: o.Computing,
) -> None:
    """Make a model for this site from another's and a few dozen local slices."""
    from pathtool.triage.adapt import adapt
    from pathtool.triage.model import TriageModel

    old = TriageModel(model, computing.compute(), o.weights_by_name(weights))
    card = adapt(table.read_with(reading), old, out, seed=seed, overwrite=overwrite).card
    typer.echo(f"Adapted with {card.training.slices} slices: {out}")
    show_model(card, out)


@command(app, "triage evaluate labels.csv --out evaluation/ --compare")
def evaluate(
    *,
    table: Table,
    out: o.Out,
    testing: o.Testing,
    compare: Annotated[bool, typer.Option("--compare", help="Also compare poolings, windows and encoders.")] = False,
    overwrite: o.Overwrite = False,
    learning: Learning,
    members: Members = 1,
    features: o.VolumeFeatures,
    reading: o.Reading,
    computing: o.Computing,
) -> None:
    """Cross-validate by patient, or test a trained model on a new cohort."""
    from pathtool.triage.evaluate import Evaluation
    from pathtool.triage.model import TriageModel
    from pathtool.triage.study import Design

    evaluation, compute = Evaluation(table.read_with(reading), out, overwrite), computing.compute()
    if testing.model and compare:
        raise typer.BadParameter("--model tests one trained model, so it has nothing to compare.")
    testing.warn_of_unused(learning, replace(features, weights=None))
    if testing.model:
        metrics = evaluation.test(TriageModel(testing.model, compute, o.weights_by_name(features.weights)))
    else:
        design = Design(learning.classifier(members), testing.fold_count, compare)
        metrics = evaluation.cross_validate(design, features.recipe(), compute)
    show_evaluation(metrics, out)


@command(app, "triage run biopsy.ome.zarr --model model/ --out results/")
def run(
    *,
    volumes: Annotated[list[Path], typer.Argument(help="Volumes, folders or tables of them, or CARP3D features.")],
    model: o.Model,
    out: o.Out,
    top: Annotated[int, typer.Option(min=1, max=50, help="Sections to choose.")] = 3,
    min_gap_um: Annotated[float, typer.Option(min=0, help="The least distance within one peak.")] = 60.0,
    search: Annotated[
        bool, typer.Option("--search", help="Read every 10 um, then refine: faster, but may skip a thinner lesion.")
    ] = False,
    overwrite: o.Overwrite = False,
    weights: o.Weights = None,
    reading: o.Reading,
    computing: o.Computing,
) -> None:
    """Score every slice, and report the sections worth reading."""
    from pathtool.triage.findings import Selection
    from pathtool.triage.model import TriageModel
    from pathtool.triage.run import Triage

    loaded = TriageModel(model, computing.compute(), o.weights_by_name(weights))
    outcomes = Triage(loaded, Selection(top, min_gap_um, search), reading.options(), overwrite).run(volumes, out)
    for name, result in outcomes.done.items():
        chosen = [f"slice {s.slice} (risk {s.risk:.2f}, alone {s.own_risk:.2f})" for s in result.selected]
        typer.echo(f"{name}: {', '.join(chosen) or result.status}\n  {result.report}")
        for warning in result.warnings:
            say(f"Warning: {name}: {warning}")
    finish(outcomes)
