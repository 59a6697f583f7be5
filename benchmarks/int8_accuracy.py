"""What `--precision int8` does to each job's AUC: triage on phantoms, and IHC on mosaics of real patches."""

import csv

import numpy as np

from gleason_slides import write_cohort
from mil3d.metrics import Bootstrap, auc
from pathtool.encoding.recipe import Compute
from pathtool.ihc.evaluate import Evaluation
from pathtool.ihc.manifest import Manifest
from pathtool.ihc.train import train
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.cohort import PhantomCohort
from pathtool.triage.evaluate import Evaluation as TriageEvaluation
from pathtool.triage.labels import Labels
from workspace import workspace

# Small lesions, so that the AUC has room to move.
COHORT = PhantomCohort(54, 124, PhantomBiopsy(0, 400, 256, 768, 40), (80, 200), (35, 70), seed=2)


def compare(folder, job, truth, score):
    tables = [list(csv.DictReader((folder / f"{job}-{p}/predictions.csv").open())) for p in ("fp32", "int8")]
    bootstrap = Bootstrap([row[truth] == "1" for row in tables[0]], [row["patient"] for row in tables[0]])
    full, small = (np.array([float(row[score]) for row in table]) for table in tables)
    print(job, "fp32", bootstrap.estimate(auc, full), "\n  int8", bootstrap.estimate(auc, small))
    print("  difference", bootstrap.difference(auc, small, full), flush=True)


with workspace(__doc__, patches="the folders of real patches that ihc_accuracy.py takes") as (folder, given):
    if not (folder / "labels.csv").exists():
        for half, (name, slides) in enumerate({"train": 80, "test": 60}.items()):
            write_cohort(given.patches, folder / name, half, slides)
        COHORT.write(folder)
    for precision in ("fp32", "int8"):
        compute = Compute("cpu", precision, folder / "cache")
        evaluation = TriageEvaluation(Labels(folder / "labels.csv"), folder / f"triage-{precision}", overwrite=True)
        evaluation.cross_validate(compute=compute)
        model = train(Manifest(folder / "train/with.csv"), folder / precision, compute=compute, overwrite=True)
        Evaluation(Manifest(folder / "test/with.csv"), folder / f"ihc-{precision}", overwrite=True).test(model)
    compare(folder, "triage", "high_risk", "risk")
    compare(folder, "ihc", "ihc_requested", "score")
