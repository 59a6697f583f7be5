"""`ihc train`, `adapt` and `evaluate` from one real laboratory to another, on slides with constructed labels.

A slide is 1 mm2 of benign patches on glass. One disc in it is cancer, or in a control other benign tissue.
"""

import numpy as np
import shapely

import pathtool
from pathio import write_pyramid
from pathtool.results.geojson import annotation, write_annotations
from pathtool.tables.write import write_rows
from real_tissue_cells import HALVES
from real_tissue_pictures import INPUTS, MPP, field, halves, read_patches
from workspace import workspace

SLIDES, FEW = 100, 40


def write_cohort(folder, benign, cancer, random):
    """`all.csv`, and `few.csv` with its first rows. Each slide draws its patches at random."""
    folder.mkdir(exist_ok=True)
    rows = []
    for number in range(SLIDES):
        name, source = f"{folder.name}-{number:03}", cancer if number % 2 else benign
        tissue, disc = field(benign, source[random.integers(len(source))], random, side_um=1000)
        top, left = random.integers(40, 550, 2)
        write_pyramid(
            folder / f"{name}.tiff", np.pad(tissue, ((top, 120), (left, 120), (0, 0)), constant_values=245), MPP
        )
        rows.append({"patient": name, "slide": f"{name}.tiff", "ihc_requested": number % 2})
        if number % 2:
            (y, x), radius = np.argwhere(disc).mean(0), np.sqrt(disc.sum() / np.pi)
            outline = shapely.geometry.mapping(shapely.Point(left + x, top + y).buffer(radius))
            rows[-1]["annotations"] = f"{name}.geojson"
            write_annotations(folder / rows[-1]["annotations"], [annotation(outline)])
    write_rows(folder / "few.csv", rows[:FEW])
    write_rows(folder / "all.csv", rows)


with workspace(__doc__, first=INPUTS["first"], second=INPUTS["second"]) as (folder, given):
    patches, compute, models = read_patches(given.first, given.second), pathtool.Compute(cache=folder / "cache"), {}
    for seed, (lab, half) in enumerate(HALVES):
        if not (table := folder / f"{lab}{half}" / "all.csv").exists():
            write_cohort(table.parent, *(halves(patches[lab][g])[half] for g in (0, 3)), np.random.default_rng(seed))
        models[lab, half] = pathtool.train_ihc(table, table.parent / "model", compute=compute, overwrite=True)
    for lab, half in HALVES:
        here, old = folder / f"{lab}{half}", models["B" if lab == "A" else "A", half]
        compared = {
            "old": old,
            "local alone": pathtool.train_ihc(here / "few.csv", here / "alone", compute=compute, overwrite=True),
            "adapted": pathtool.adapt_ihc(here / "few.csv", old, here / "adapted", overwrite=True),
            "all local": models[lab, half],
        }
        for name, model in compared.items():
            found = pathtool.evaluate_ihc(
                folder / f"{lab}{1 - half}" / "all.csv", here / f"test of {name}", model, overwrite=True
            )
            (low, high), point = found.auc_ci, found.operating_points[-1]
            print(
                f"at {lab}{half}, {name}: AUC {found.auc:.3f} ({low:.2f} to {high:.2f}), {found.not_assessed} not "
                f"assessed, sensitivity {point.sensitivity:.2f}, false positives {point.false_positive_rate:.2f}",
                flush=True,
            )
