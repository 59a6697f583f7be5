"""`pathtool ihc train`."""

import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ihcreq import (
    FEWEST_PATIENTS,
    Settings,
    fit_requester,
    save_requester,
)
from mil3d.metrics import Bootstrap, auc
from pathio import Tiling
from pathtool.encoding.feature_files import FeatureFiles
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.segmenters import SEGMENTER_FILE
from pathtool.encoding.slides import SlideEncoder
from pathtool.files import StrPath, check_replaceable, whole_folder
from pathtool.ihc.cohort import SlideCohort, choose_source, encode_cohort, runtime
from pathtool.ihc.manifest import Manifest, check_classes, read_manifest
from pathtool.ihc.model import IhcCard, IhcModel, TrainingSummary
from pathtool.model_folder import CARD_FILE
from pathtool.trained import EncoderRecord


def train(
    manifest: Manifest | StrPath,
    out: StrPath,
    settings: Settings | None = None,
    recipe: SlideRecipe | None = None,
    compute: Compute | None = None,
    *,
    overwrite: bool = False,
) -> IhcModel:
    """Encode the slides, train, set the threshold from out-of-fold scores, and write the model to `out`."""
    settings, recipe, compute, out = settings or Settings(), recipe or SlideRecipe(), compute or Compute(), Path(out)
    check_replaceable(out, CARD_FILE, overwrite)
    _, entries = read_manifest(manifest)
    check_classes(entries, FEWEST_PATIENTS)
    source = choose_source(entries, recipe, compute, settings.kind.needs_pixels)
    with encode_cohort(entries, source, compute.progress, settings.kind.needs_pixels) as cohort:
        slides = list(cohort.slides.values())
        with runtime(compute, "Training the ensemble", settings.members_trained) as place:
            requester, scores = fit_requester(slides, settings, place)
    requested = [slide.requested for slide in slides]
    with whole_folder(out) as folder:
        save_requester(requester, folder)
        if isinstance(source, SlideEncoder):
            record, tiling, kind = EncoderRecord.keep(source.encoder, folder), source.recipe.tiling, None
            if recipe.segmenter:
                shutil.copyfile(recipe.segmenter, folder / SEGMENTER_FILE)
        else:
            assert isinstance(source, FeatureFiles)
            tiling, kind = Tiling(source.kind.tile_um), source.kind
            record = EncoderRecord(name=kind.encoder or "unnamed", weights_sha256={}, precision="stored", files={})
        IhcCard(
            encoder=record,
            preprocessing=tiling,
            features=kind,
            members=settings.kind.name,
            prevalence=settings.prevalence or float(np.mean(requested)),
            sensitivity=settings.sensitivity,
            operating_points=requester.operating_points(settings.sensitivity),
            training=summary(cohort, scores, settings.seed),
        ).write_in(folder)
    return IhcModel(out, compute, encoder=None if kind else recipe.encoder)


def summary(cohort: SlideCohort, scores: NDArray[np.float64], seed: int) -> TrainingSummary:
    slides = list(cohort.slides.values())
    requested = [slide.requested for slide in slides]
    return TrainingSummary.of(
        cohort.slides,
        Bootstrap(requested, [slide.patient for slide in slides]).estimate(auc, scores),
        slides=len(slides),
        requested=sum(requested),
        foci=sum(len(slide.foci) for slide in slides),
        slides_left_out=len(cohort.unusable),
        seed=seed,
    )
