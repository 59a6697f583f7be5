"""Slides assembled from real prostate patches. Their labels are constructed: no pathologist asked for IHC."""

from pathlib import Path

import numpy as np
import shapely

from pathio import write_pyramid
from pathtool.files import write_json
from pathtool.tables.write import write_csv
from real_tissue_pictures import halves, read_run

SIDE_PX, MPP = 345, 0.5
ROWS, COLUMNS = 4, 9


def write_cohort(patches: Path, folder: Path, half: int, slides: int) -> None:
    """From half of the source patches: `with.csv` and `without.csv`, which differ in having outlines.

    Patches with neighbouring numbers come from one core. The halves are the low and the high numbers,
    so the test also has other cores, and probably other patients.

    Every slide is a mosaic of benign or of Gleason 5 patches, with two neighbours replaced: by Gleason 3
    in a requested slide, and by benign or Gleason 5 in a control.
    """
    sources = {name: halves(read_run((patches / name).iterdir()))[half] for name in ("Benign", "Gleason5", "Gleason3")}
    random, rows = np.random.default_rng(half), []
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(slides):
        requested, name = number % 2, f"{half}-{number:03}"
        grid = np.full((ROWS, COLUMNS), random.choice(["Benign", "Gleason5"]), "U8")
        row, column = random.integers(ROWS), random.integers(COLUMNS - 1)
        grid[row, column : column + 2] = "Gleason3" if requested else random.choice(["Benign", "Gleason5"])
        turned = [[np.rot90(sources[kind][random.integers(25)], random.integers(4)) for kind in line] for line in grid]
        top, left = random.integers(40, 300, 2).tolist()
        mosaic = np.pad(
            np.vstack([np.hstack(line) for line in turned]), ((top, 60), (left, 60), (0, 0)), constant_values=245
        )
        write_pyramid(folder / f"{name}.tiff", mosaic, MPP)
        y, x = top + row * SIDE_PX, left + column * SIDE_PX
        if requested:
            focus = shapely.geometry.mapping(shapely.box(x, y, x + 2 * SIDE_PX, y + SIDE_PX))
            write_json(folder / f"{name}.geojson", {"type": "Feature", "geometry": focus})
        rows.append((name, f"{name}.tiff", requested, f"{name}.geojson" if requested else ""))
    header = ("patient", "slide", "ihc_requested", "annotations")
    write_csv(folder / "without.csv", header[:3], [row[:3] for row in rows])
    write_csv(folder / "with.csv", header, rows)
