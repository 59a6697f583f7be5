"""Both kinds of member on unseen phantom slides, and cross-validation with the labels shuffled."""

import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from ihcreq import ResidualAttention, Settings, cross_validate
from pathtool.cli.console import show_progress
from pathtool.encoding.recipe import Compute
from pathtool.ihc.cohort import encode_cohort
from pathtool.ihc.evaluate import Evaluation
from pathtool.ihc.manifest import Manifest, read_manifest
from pathtool.ihc.train import train
from pathtool.phantom.slide import write_slide_cohort
from workspace import workspace

with workspace(__doc__) as (folder, _):
    compute, (training, test) = Compute(cache=folder / "cache", progress=show_progress), (folder / "a", folder / "b")
    if not (test / "manifest.csv").exists():
        write_slide_cohort(training, 40, seed=1)
        table = write_slide_cohort(test, 30, seed=2)
        table.write_text(table.read_text().replace("\npatient-", "\nother-"))
    manifest = Manifest(training / "manifest.csv")
    for settings in (Settings(), Settings(ResidualAttention.small())):
        name, started = settings.kind.name, time.perf_counter()
        model = train(manifest, folder / name, settings, compute=compute, overwrite=True)
        seconds = time.perf_counter() - started
        found = Evaluation(Manifest(test / "manifest.csv"), folder / f"{name}-test", overwrite=True).test(model)
        print(
            f"{name}: {seconds:.0f} s; slide AUC {found['auc']:.3f}, focus AUC {found['focus']['auc']:.3f}", flush=True
        )

    with encode_cohort(read_manifest(manifest)[1], model.source, compute.progress) as cohort:
        slides, aucs = list(cohort.slides.values()), []
    for seed in range(5):
        labels = np.random.default_rng(seed).permutation([slide.requested for slide in slides]).tolist()
        shuffled = [replace(slide, requested=label, foci=()) for slide, label in zip(slides, labels, strict=True)]
        held_out = cross_validate(shuffled, Settings(members=2, seed=seed), folds=3)
        aucs.append(roc_auc_score(labels, [found.assessment.score for found in held_out]))
    print(f"shuffled labels: AUC {np.mean(aucs):.2f}, by shuffle {np.round(aucs, 2)}")
