"""`pathtool ihc train`."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ihcreq import (
    FEWEST_PATIENTS,
    Heads,
    LabelledSlide,
    Rate,
    Settings,
    Workshop,
    check_patients,
    fit_requester,
    operating_thresholds,
    save_requester,
)
from mil3d.metrics import Bootstrap, auc
from pathfeat import choose_device
from pathfeat.foreign import FeatureKind
from pathio import Tiling
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.segmenters import SEGMENTER_FILE
from pathtool.files import check_replaceable, whole_folder
from pathtool.ihc.cohort import choose_features, encode_cohort
from pathtool.ihc.manifest import Manifest, read_manifest
from pathtool.ihc.model import IhcCard, IhcModel, OperatingPoint, TrainingSummary
from pathtool.model_folder import CARD_FILE, EncoderRecord, patient_code


def train(
    manifest: Manifest,
    out: Path,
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
    check_patients([entry.requested for entry in entries], [entry.patient for entry in entries], FEWEST_PATIENTS)
    encoder = choose_features(entries, recipe, compute)
    with encode_cohort(entries, encoder, pixels=settings.kind.name != Heads.name) as cohort:
        slides = list(cohort.slides.values())
        with workshop(compute, "Training the ensemble", settings.members_trained) as place:
            requester, scores = fit_requester(slides, settings, place)
    requested, patients = [slide.requested for slide in slides], [slide.patient for slide in slides]
    held_out = Bootstrap(requested, patients).estimate(auc, scores)
    with whole_folder(out) as folder:
        save_requester(requester, folder)
        if recipe.segmenter:
            shutil.copyfile(recipe.segmenter, folder / SEGMENTER_FILE)
        if isinstance(encoder, FeatureKind):
            record = EncoderRecord(name=encoder.encoder or "unnamed", weights_sha256={}, precision="stored", files={})
            tiling, kind = Tiling(encoder.tile_um), encoder
        else:
            record, tiling, kind = EncoderRecord.keep(encoder.encoder, folder), recipe.tiling, None
        IhcCard(
            encoder=record,
            preprocessing=tiling,
            features=kind,
            members=settings.kind.name,
            prevalence=settings.prevalence or float(np.mean(requested)),
            sensitivity=settings.sensitivity,
            operating_points=_operating_points(slides, scores, settings.sensitivity),
            training=TrainingSummary(
                slides=len(slides),
                patients=len(set(patients)),
                requested=sum(requested),
                foci=sum(len(slide.foci) for slide in slides),
                slides_left_out=len(cohort.unusable),
                seed=settings.seed,
                held_out_auc=held_out.value,
                held_out_auc_ci=(held_out.low, held_out.high),
                patient_codes=sorted(set(map(patient_code, patients))),
                input_fingerprints=sorted(entry.fingerprint for entry in cohort.slides),
            ),
        ).write(folder)
    return IhcModel(out, compute)


@contextmanager
def workshop(compute: Compute, description: str, members: int) -> Iterator[Workshop]:
    """Checkpoints are named by the features of their training tiles, so all cohorts can share one folder."""
    with compute.progress(description, members) as advance:
        yield Workshop(choose_device(compute.device), compute.cache / "checkpoints", advance)


def _operating_points(
    slides: Sequence[LabelledSlide], scores: NDArray[np.float64], stated: float
) -> list[OperatingPoint]:
    truth, patients = np.array([slide.requested for slide in slides]), np.array([slide.patient for slide in slides])
    return [
        OperatingPoint(
            aim=aim,
            threshold=threshold,
            sensitivity=Rate.of(scores[truth] >= threshold, patients[truth]),
            false_positive_rate=Rate.of(scores[~truth] >= threshold, patients[~truth]),
        )
        for aim, threshold in operating_thresholds(slides, scores, stated).items()
    ]
