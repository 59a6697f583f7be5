"""`pathtool triage sections`: sections for a pathologist to label."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mil3d import evenly_spaced
from pathio import Biopsy, ReadOptions, Section, find_volumes, open_volume, stamp, volume_name, write_pyramid
from pathtool.batch.naming import name_inputs
from pathtool.batch.results import RESULT_FILE, provenance, read_result
from pathtool.batch.running import Outcomes, run_each
from pathtool.encoding.reading import reading_cells
from pathtool.errors import PathtoolError, UsageError
from pathtool.files import whole_file, write_json
from pathtool.progress import Progress, silent
from pathtool.tables.paths import path_cell
from pathtool.tables.write import write_csv


def section_file(folder: Path, index: int) -> Path:
    return folder / f"slice-{index:04}.tiff"


def write_section(folder: Path, section: Section) -> tuple[Path, NDArray[np.uint8]]:
    """Write a section at full resolution in H&E colours. Returns the file and its pixels."""
    path, rgb = section_file(folder, section.index), section.false_colour()
    with whole_file(path) as draft:
        write_pyramid(draft, rgb, min(section.pixel_um))
    return path, rgb


def export_sections(
    inputs: Iterable[Path],
    out: Path,
    slices: int | Sequence[int] = 3,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Outcomes[dict[int, Path]]:
    """Write that many evenly spaced sections of each volume, or those listed, and a `labels.csv` to fill in."""
    reading, out = reading or ReadOptions(), Path(out)
    table = out / "labels.csv"
    if table.exists():
        raise UsageError(f"{table}: already exists, and may hold someone's labels. Give another --out.")

    def one(name: str, path: Path) -> dict[int, Path]:
        if (out / name / RESULT_FILE).exists() and read_result(out / name).get("job") != "sections":
            raise PathtoolError(f"{out / name}: holds a model's result. Give another --out.")
        with open_volume(path) as volume:
            biopsy = Biopsy(volume, reading)
            biopsy.check_pixels()
            origin = provenance("sections", path, stamp(volume.sources), "", biopsy.settings())
            indices = evenly_spaced(biopsy.depths_um, slices) if isinstance(slices, int) else slices
            written = {}
            with progress(f"Sections of {name}", len(indices)) as advance:
                for section in biopsy.sections(indices):
                    if section.survey.has_tissue:
                        written[section.index] = write_section(out / name, section)[0]
                    advance(1)
        if not written:
            raise PathtoolError(f"{path}: has no tissue in slices {indices}. Choose others with --count or --slice.")
        write_json(out / name / RESULT_FILE, origin | {"sections": list(written)})
        return written

    volumes = name_inputs((found for path in inputs for found in find_volumes(path)), volume_name)
    outcomes = run_each(volumes, one, progress)
    # The patient is left blank: a guess from the file name would put one patient's biopsies in different folds.
    options = reading_cells(reading)
    rows = [
        ("", path_cell(volumes[name], out), index, "", "", path_cell(file, out), *options.values())
        for name, written in outcomes.done.items()
        for index, file in written.items()
    ]
    if rows:
        write_csv(table, ("patient", "volume", "slice", "label", "reader", "section", *options), rows)
    return outcomes
