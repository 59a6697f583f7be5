"""`pathtool triage ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pathtool.cli import options as o
from pathtool.cli.console import finish, say, show_evaluation, show_progress

if TYPE_CHECKING:
    from mil3d import MILClassifier

app = typer.Typer(help="Find the sections of a 3D biopsy that a pathologist must read.", no_args_is_help=True)

Volumes = Annotated[list[Path], typer.Argument(help="Volumes, or folders of them.")]
Table = Annotated[Path, typer.Argument(help="A table of patient, volume, slice and label; or CARP3D's table.")]
HighRisk = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL...", help="One or more high-risk labels. Default: 1 of 0/1."),
]
MoreLabels = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="LABEL")]
Features = Annotated[Path | None, typer.Option(help="The .pt files of a CARP3D table, if they are not beside it.")]
Pooling = Annotated[
    Literal["centred", "none", "naive", "average", "rnn", "weighted", "tanh"],
    o.in_panel("Model", help="How a slice and its neighbours are joined."),
]
Neighbours = Annotated[int, o.in_panel("Model", min=0, max=16, help="Context slices on each side.")]
ReachUm = Annotated[float, o.in_panel("Model", min=1, help="How far the context reaches on each side.")]
Hidden = Annotated[int, o.in_panel("Model", min=2, help="The network's width; the paper's is 512.")]
Epochs = Annotated[int | None, o.in_panel("Model", min=1, help="Passes over the labels. Default: by cohort size.")]
MaxPatches = Annotated[int | None, o.in_panel("Model", min=1, help="Train on a sample of each slice's patches.")]
Members = Annotated[int, o.in_panel("Model", min=1, max=50, help="Networks in the ensemble.")]


@app.command(epilog="Example: pathtool triage sections biopsies/ --out to-label/")
def sections(
    volumes: Volumes,
    out: o.Out,
    count: Annotated[int, typer.Option(min=1, help="Evenly spaced sections a volume.")] = 3,
    slices: Annotated[list[int] | None, typer.Option("--slice", min=0, help="This slice instead; repeatable.")] = None,
    voxel_um: o.VoxelUm = None,
    nuclear: o.Nuclear = None,
    cytoplasm: o.Cytoplasm = None,
    depth_axis: o.DepthAxis = None,
) -> None:
    """Write sections in H&E colours, and a labels.csv to fill in."""
    from pathtool.encoding.reading import parse_reading
    from pathtool.triage.sections import export_sections

    reading = parse_reading(voxel_um, nuclear, cytoplasm, depth_axis)
    outcomes = export_sections(volumes, out, slices or count, reading, show_progress)
    if outcomes.done:
        typer.echo(f"Fill in patient and label in {out / 'labels.csv'}, then give it to pathtool triage train.")
    finish(outcomes)


@app.command(epilog="Example: pathtool triage train labels.csv --out model/ --high-risk GG2 GG3")
def train(
    labels: Table,
    out: o.Out,
    more: MoreLabels = None,
    high_risk: HighRisk = None,
    features: Features = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    pooling: Pooling = "centred",
    neighbours: Neighbours = 2,
    reach_um: ReachUm = 80.0,
    hidden: Hidden = 256,
    epochs: Epochs = None,
    max_patches: MaxPatches = None,
    members: Members = 3,
    encoder: o.Encoder = "resnet50",
    weights: o.Weights = None,
    patch_um: o.PatchUm = 256.0,
    augmentations: o.Augmentations = 0,
    normalisation: o.Normalisation = "safe",
    colour: o.Colour = "fluorescence",
    voxel_um: o.VoxelUm = None,
    nuclear: o.Nuclear = None,
    cytoplasm: o.Cytoplasm = None,
    depth_axis: o.DepthAxis = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Train a model on labelled slices."""
    from pathtool.encoding.reading import parse_reading
    from pathtool.triage.labels import Labels
    from pathtool.triage.train import train

    model = train(
        Labels(labels, _high_risk(high_risk, more), parse_reading(voxel_um, nuclear, cytoplasm, depth_axis), features),
        out,
        _classifier(pooling, neighbours, reach_um, hidden, epochs, max_patches, members, seed),
        o.recipe(encoder, weights, patch_um, augmentations, normalisation, colour),
        o.compute(device, precision, cache, scheduler),
        overwrite=overwrite,
    )
    summary = model.card.training
    typer.echo(f"Trained on {summary.slices} slices of {summary.patients} patients: {out}")
    if summary.held_out_auc_ci:
        low, high = summary.held_out_auc_ci
        typer.echo(f"AUC on patients left out: {summary.held_out_auc:.2f} (95% interval {low:.2f} to {high:.2f})")
    if caution := model.card.training.caution():
        say(f"Warning: {caution}")


@app.command(epilog="Example: pathtool triage evaluate labels.csv --out evaluation/ --compare")
def evaluate(
    labels: Table,
    out: o.Out,
    more: MoreLabels = None,
    model: o.TestedModel = None,
    compare: Annotated[bool, typer.Option("--compare", help="Also compare poolings, windows and encoders.")] = False,
    folds: o.Folds = 5,
    leave_one_out: Annotated[bool, typer.Option("--leave-one-out", help="A fold for each patient.")] = False,
    high_risk: HighRisk = None,
    features: Features = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    pooling: Pooling = "centred",
    neighbours: Neighbours = 2,
    reach_um: ReachUm = 80.0,
    hidden: Hidden = 256,
    epochs: Epochs = None,
    max_patches: MaxPatches = None,
    members: Members = 1,
    encoder: o.Encoder = "resnet50",
    weights: o.Weights = None,
    patch_um: o.PatchUm = 256.0,
    augmentations: o.Augmentations = 0,
    normalisation: o.Normalisation = "safe",
    colour: o.Colour = "fluorescence",
    voxel_um: o.VoxelUm = None,
    nuclear: o.Nuclear = None,
    cytoplasm: o.Cytoplasm = None,
    depth_axis: o.DepthAxis = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Cross-validate by patient, or test a trained model on a new cohort."""
    from pathtool.encoding.reading import parse_reading
    from pathtool.triage.evaluation.evaluate import cross_validate, evaluate_model
    from pathtool.triage.evaluation.study import Design
    from pathtool.triage.labels import Labels
    from pathtool.triage.model import TriageModel

    table = Labels(
        labels, _high_risk(high_risk, more), parse_reading(voxel_um, nuclear, cytoplasm, depth_axis), features
    )
    compute = o.compute(device, precision, cache, scheduler)
    if model and (compare or leave_one_out):
        raise typer.BadParameter("--model tests one trained model, so it has no folds and nothing to compare.")
    if model:
        metrics = evaluate_model(table, out, TriageModel(model, compute, o.weights_by_name(weights)), overwrite)
    else:
        classifier = _classifier(pooling, neighbours, reach_um, hidden, epochs, max_patches, members, seed)
        recipe = o.recipe(encoder, weights, patch_um, augmentations, normalisation, colour)
        design = Design(classifier, None if leave_one_out else folds, compare)
        metrics = cross_validate(table, out, design, recipe, compute, overwrite=overwrite)
    show_evaluation(metrics, out)


@app.command(epilog="Example: pathtool triage run biopsy.ome.zarr --model model/ --out results/")
def run(
    volumes: Annotated[list[Path], typer.Argument(help="Volumes, folders of them, or CARP3D features.")],
    model: o.Model,
    out: o.Out,
    top: Annotated[int, typer.Option(min=1, max=50, help="Sections to choose.")] = 3,
    min_gap_um: Annotated[float, typer.Option(min=0, help="The least distance between them.")] = 60.0,
    search: Annotated[
        bool, typer.Option("--search", help="Read every 10 um, then refine: faster, but may skip a thinner lesion.")
    ] = False,
    overwrite: o.Overwrite = False,
    weights: o.Weights = None,
    voxel_um: o.VoxelUm = None,
    nuclear: o.Nuclear = None,
    cytoplasm: o.Cytoplasm = None,
    depth_axis: o.DepthAxis = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    cache: o.Cache = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Score every slice, and report the sections worth reading."""
    from pathtool.encoding.reading import parse_reading
    from pathtool.triage.findings import Selection
    from pathtool.triage.model import TriageModel
    from pathtool.triage.run import Triage

    reading = parse_reading(voxel_um, nuclear, cytoplasm, depth_axis)
    loaded = TriageModel(model, o.compute(device, precision, cache, scheduler), o.weights_by_name(weights))
    outcomes = Triage(loaded, Selection(top, min_gap_um, search), reading, overwrite).run(volumes, out)
    for name, result in outcomes.done.items():
        chosen = [f"slice {s['slice']} (risk {s['risk']:.2f}, alone {s['own_risk']:.2f})" for s in result["selected"]]
        typer.echo(f"{name}: {', '.join(chosen) or result['status']}\n  {out / name / 'report.html'}")
        for warning in result["warnings"]:
            say(f"Warning: {name}: {warning}")
    finish(outcomes)


def _high_risk(first: list[str] | None, more: list[str] | None) -> list[str]:
    """An option takes one value, so the rest of `--high-risk A B` arrive as arguments."""
    if more and not first:
        raise typer.BadParameter(f"Give one table; {more[0]} is one argument too many.")
    return [*(first or []), *(more or [])]


def _classifier(
    pooling: str,
    neighbours: int,
    reach_um: float,
    hidden: int,
    epochs: int | None,
    max_patches: int | None,
    members: int,
    seed: int,
) -> "MILClassifier":
    from mil3d import MILClassifier

    return MILClassifier(
        pooling,
        neighbours=neighbours,
        reach_um=reach_um,
        hidden=hidden,
        attention=hidden // 2,
        epochs=epochs,
        max_patches=max_patches,
        members=members,
        random_state=seed,
    )
