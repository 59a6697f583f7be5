"""Real cohorts of bags, with their patients and hospitals."""

import csv

import numpy as np

FOLDER = (
    "holds brain_mri, tcga_prostate and tcga_lung. Each is an .npz of `features`, with `lengths` where bags differ in "
    "size, and a .csv with a row for each bag: patient, site, label and, for the slides, months and event"
)
SLIDES = ("tcga_prostate", "tcga_lung")


def read_cohort(folder, name):
    """The bags, and the table by column. Its `positive` is the label as 0 or 1."""
    stored = np.load(folder / f"{name}.npz")
    features = stored["features"].astype(np.float32)
    bags = np.split(features, np.cumsum(stored["lengths"])[:-1]) if "lengths" in stored else list(features)
    with (folder / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    table = {column: np.array([row[column] for row in rows]) for column in rows[0]}
    return bags, table | {"positive": np.isin(table["label"], ("1", "high", "LUSC")).astype(int)}
