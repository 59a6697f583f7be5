"""`pathtool ihc adapt`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ihcreq import FEWEST_PATIENTS, MOST_UNFAMILIAR, Settings, adapt_requester, save_requester
from pathtool.errors import UsageError
from pathtool.evaluation.adaptation import Adaptation
from pathtool.evaluation.design import Population
from pathtool.files import StrPath
from pathtool.ihc.cohort import encode_cohort, runtime
from pathtool.ihc.manifest import Manifest, check_classes
from pathtool.ihc.model import IhcModel
from pathtool.ihc.train import summary


def adapt(
    manifest: Manifest | StrPath | None,
    model: IhcModel | StrPath,
    out: StrPath,
    *,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> IhcModel:
    """A model for the site of the manifest's slides. Without one, the same model at another `sensitivity`."""
    old = model if isinstance(model, IhcModel) else IhcModel(model)
    old.check_successor(Path(out), overwrite)
    if manifest is None:
        if sensitivity is None or prevalence is not None:
            raise UsageError("Give a table of this site's slides; or, to move the threshold, only --sensitivity.")
        return _move_threshold(old, Path(out), sensitivity)
    check_classes(entries := old.read_unseen(manifest), FEWEST_PATIENTS)
    ensemble = old.requester.ensemble
    settings = Settings(ensemble.kind, len(ensemble.networks), sensitivity or old.card.sensitivity, prevalence, seed)
    with (
        encode_cohort(entries, old.source, old.compute.progress, ensemble.kind.needs_pixels) as cohort,
        runtime(old.compute, "Adapting", 2 * settings.members_trained - settings.members) as place,
    ):
        found = adapt_requester(old.requester, list(cohort.slides.values()), settings, place)
    population = Population(list(cohort.slides), [entry.requested for entry in cohort.slides])
    scores = {name: held_out.scores for name, held_out in found.scores.items()}
    refused = float(np.mean(found.unfamiliar_before > MOST_UNFAMILIAR))
    adaptation = Adaptation.of(old.sha256, refused, population, scores, found.thresholds)
    card = old.card.but(
        prevalence=prevalence or float(population.truth.mean()),
        sensitivity=settings.sensitivity,
        operating_points=found.requester.operating_points(settings.sensitivity),
        training=summary(cohort, scores["adapted"], seed).after(old.card.training),
        adaptation=adaptation,
    )
    new = old.succeed(Path(out), card, lambda folder: save_requester(found.requester, folder))
    adaptation.write_report(new.folder, population, scores, card=card)
    return new


def _move_threshold(old: IhcModel, out: Path, sensitivity: float) -> IhcModel:
    points = old.requester.operating_points(sensitivity) if old.requester.held_out else old.card.operating_points
    if sensitivity not in (aims := [point.aim for point in points]):
        raise UsageError(
            f"{old.folder}: was saved with thresholds only for a sensitivity of {', '.join(map(str, aims))}. "
            "Give one of those, or adapt it with labelled slides."
        )
    card = old.card.but(sensitivity=sensitivity, operating_points=points)
    moved = replace(old.requester, threshold=card.operating_point.threshold)
    return old.succeed(out, card, lambda folder: save_requester(moved, folder))
