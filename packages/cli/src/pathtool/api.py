"""The few calls that a notebook needs. Every path may be a `str`."""

from collections.abc import Mapping
from pathlib import Path

from ihcreq import Prices, Settings
from pathfeat import EncoderChoice
from pathio import ReadOptions
from pathtool.batch.running import Outcomes
from pathtool.encoding.listing import Inputs
from pathtool.encoding.recipe import Compute, Recipe, SlideRecipe
from pathtool.files import StrPath
from pathtool.ihc import adapt as ihc_adapt
from pathtool.ihc import evaluate as ihc_evaluate
from pathtool.ihc import train as ihc_train
from pathtool.ihc.manifest import Manifest
from pathtool.ihc.metrics import IhcMetrics
from pathtool.ihc.model import IhcModel
from pathtool.ihc.run import Requesting
from pathtool.model_folder import job_of
from pathtool.results import SlideResult, VolumeResult
from pathtool.triage import adapt as triage_adapt
from pathtool.triage import evaluate as triage_evaluate
from pathtool.triage import train as triage_train
from pathtool.triage.findings import Selection
from pathtool.triage.labels import Labels
from pathtool.triage.metrics import TriageMetrics
from pathtool.triage.model import TriageModel
from pathtool.triage.run import Triage
from pathtool.triage.study import Design

train_triage, train_ihc = triage_train.train, ihc_train.train
adapt_triage, adapt_ihc = triage_adapt.adapt, ihc_adapt.adapt


def load_model(
    folder: StrPath,
    compute: Compute | None = None,
    weights: Mapping[str, StrPath] | None = None,
    encoder: EncoderChoice | None = None,
) -> TriageModel | IhcModel:
    """A model of either job. One that was trained on your own module needs that again, as `encoder`."""
    return (TriageModel if job_of(Path(folder)) == "triage" else IhcModel)(folder, compute, weights, encoder)


def run_triage(
    volumes: Inputs,
    model: TriageModel | StrPath,
    out: StrPath,
    *,
    selection: Selection | None = None,
    reading: ReadOptions | None = None,
    overwrite: bool = False,
) -> Outcomes[VolumeResult]:
    """As `pathtool triage run`. A failure is in `failed`, and stops no other input."""
    loaded = model if isinstance(model, TriageModel) else TriageModel(model)
    return Triage(loaded, selection or Selection(), reading or ReadOptions(), overwrite).run(volumes, out)


def run_ihc(
    slides: Inputs, model: IhcModel | StrPath, out: StrPath, *, mpp: float | None = None, overwrite: bool = False
) -> Outcomes[SlideResult]:
    """As `pathtool ihc run`. A failure is in `failed`, and stops no other input."""
    return Requesting(model if isinstance(model, IhcModel) else IhcModel(model), mpp, overwrite).run(slides, out)


def evaluate_triage(
    labels: Labels | StrPath,
    out: StrPath,
    model: TriageModel | StrPath | None = None,
    *,
    design: Design | None = None,
    recipe: Recipe | None = None,
    compute: Compute | None = None,
    overwrite: bool = False,
) -> TriageMetrics:
    """As `pathtool triage evaluate`: test `model` on new patients or, without one, cross-validate."""
    evaluation = triage_evaluate.Evaluation(labels, out, overwrite)
    if model is None:
        return evaluation.cross_validate(design, recipe, compute)
    return evaluation.test(model if isinstance(model, TriageModel) else TriageModel(model, compute))


def evaluate_ihc(
    manifest: Manifest | StrPath,
    out: StrPath,
    model: IhcModel | StrPath | None = None,
    *,
    settings: Settings | None = None,
    folds: int | None = 5,
    prices: Prices | None = None,
    recipe: SlideRecipe | None = None,
    compute: Compute | None = None,
    overwrite: bool = False,
) -> IhcMetrics:
    """As `pathtool ihc evaluate`: test `model` on new patients or, without one, cross-validate."""
    evaluation = ihc_evaluate.Evaluation(manifest, out, prices or Prices(), overwrite)
    if model is None:
        return evaluation.cross_validate(settings, recipe, compute, folds)
    return evaluation.test(model if isinstance(model, IhcModel) else IhcModel(model, compute))
