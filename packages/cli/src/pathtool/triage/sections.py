"""`pathtool triage sections`: sections for a pathologist to label."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mil3d import evenly_spaced
from pathio import Biopsy, InputId, ReadOptions, Section, identify, open_volume, volume_name, write_pyramid
from pathtool.batch.jobs import Job
from pathtool.batch.running import Outcomes
from pathtool.encoding.listing import Inputs, list_volumes
from pathtool.encoding.reading import reading_cells
from pathtool.errors import PathtoolError, UsageError
from pathtool.files import StrPath, check_replaceable, whole_file
from pathtool.progress import Progress, silent
from pathtool.results import Input, Origin, ResultsFolder, Sections, Settings, Specimen
from pathtool.results.folder import Kept
from pathtool.results.kinds import section_file
from pathtool.results.result import RESULT_FILE
from pathtool.tables.paths import path_cell
from pathtool.tables.write import write_rows


def write_section(folder: Path, section: Section) -> tuple[Path, NDArray[np.uint8]]:
    """Write a section at full resolution in H&E colours. Returns the file and its pixels."""
    path, rgb = section_file(folder, section.index), section.false_colour()
    with whole_file(path) as draft:
        write_pyramid(draft, rgb, min(section.pixel_um))
    return path, rgb


def export_sections(
    inputs: Inputs,
    out: StrPath,
    slices: int | Sequence[int] = 3,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Outcomes[dict[int, Path]]:
    """Write that many evenly spaced sections of each volume, or those listed, and a `labels.csv` to fill in."""
    if (table := Path(out) / "labels.csv").exists():
        raise UsageError(f"{table}: already exists, and may hold someone's labels. Give another --out.")
    volumes = list_volumes(inputs, reading or ReadOptions())
    outcomes = _Cutting(slices, progress).run_all(volumes, ResultsFolder(out), progress)
    options = {Input.of(path).path: reading_cells(how) for path, (how, _) in volumes.items()}
    written = {name: {i: section_file(r.folder, i) for i in r.sections} for name, r in outcomes.done.items()}
    # A patient is never guessed from a file's name: that would put one patient's biopsies in different folds.
    rows = [
        {"patient": result.patient, "volume": path_cell(Path(result.input.path), table.parent), "slice": index}
        | {"label": "", "reader": "", "section": path_cell(file, table.parent), **options[result.input.path]}
        | {column: cell for column, cell in result.whose.items() if cell}
        for name, result in outcomes.done.items()
        for index, file in written[name].items()
    ]
    if rows:
        write_rows(table, rows)
    return Outcomes(written, outcomes.failed)


@dataclass(frozen=True)
class _Cutting(Job[ReadOptions, Sections]):
    takes = "volume"
    slices: int | Sequence[int]
    progress: Progress

    def name_of(self, path: Path) -> str:
        return volume_name(path)

    def identify(self, path: Path, how: ReadOptions) -> InputId:
        with open_volume(path) as volume:
            return identify(volume.sources)

    def produce(self, results: ResultsFolder, name: str, path: Path, how: ReadOptions, specimen: Specimen) -> Sections:
        check_replaceable(results.path / name, RESULT_FILE, overwrite=True)
        if results.read(name).job not in ("", "sections"):
            raise Kept(f"{results.path / name}: holds a model's result. Give another --out.")
        with open_volume(path) as volume:
            biopsy = Biopsy(volume, how)
            biopsy.check_pixels()
            identity = identify(volume.sources)
            indices = evenly_spaced(biopsy.depths_um, self.slices) if isinstance(self.slices, int) else self.slices
            with results.writing(name) as draft, self.progress(f"Sections of {name}", len(indices)) as advance:
                written = []
                for section in biopsy.sections(indices):
                    if section.survey.has_tissue:
                        write_section(draft, section)
                        written.append(section.index)
                    advance(1)
                if not written:
                    raise PathtoolError(
                        f"{path}: has no tissue in slices {indices}. Choose others with --count or --slice."
                    )
                known = {"input": Input.of(path, identity), "settings": Settings(**biopsy.settings()), **dict(specimen)}
                return results.seal(draft, name, Sections(sections=tuple(written), **known), identity)

    def fail(self, results: ResultsFolder, name: str, origin: Origin, error: Exception, why: str) -> None:
        results.note_failure(name, Sections.failed(origin, why))
