"""`pathtool preview`."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pathio import (
    Biopsy,
    InputId,
    Patching,
    ReadOptions,
    Tiling,
    identify,
    open_slide,
    open_volume,
    slide_name,
    volume_name,
)
from pathtool.batch.jobs import Job
from pathtool.encoding.listing import Inputs, as_paths
from pathtool.errors import UsageError
from pathtool.files import StrPath, check_replaceable
from pathtool.preview.duration import cpu_patches_a_second
from pathtool.preview.pictures import Picture
from pathtool.preview.sheet import Sheet, write_report
from pathtool.preview.slides import preview_slide
from pathtool.preview.tables import How, Listed, Reading, list_inputs
from pathtool.preview.volumes import preview_volume
from pathtool.progress import Progress, silent
from pathtool.results import Input, Origin, ResultsFolder, Specimen
from pathtool.results.preview import Preview
from pathtool.results.result import RESULT_FILE

log = logging.getLogger(__name__)


def preview(
    inputs: Inputs, out: StrPath, reading: Reading | None = None, patch_um: float = 256.0, progress: Progress = silent
) -> Sheet:
    """Look at slides and volumes, or folders or tables of them. The sheet has every preview that is in `out`."""
    results = ResultsFolder(out)
    if other := next((r for r in results.results().values() if r.job not in ("", "preview")), None):
        raise UsageError(f"{other.folder}: holds a result that a preview would replace. Give another --out.")
    listed, problems = list_inputs(as_paths(inputs), reading or Reading())
    for problem in problems:
        log.error("%s", problem)
    if listed or not problems:
        _Previewing(listed, patch_um).run_all(listed, results, progress)
    previews = (found for found in results.results().values() if isinstance(found, Preview))
    (sheet := Sheet.of(results.path, previews, problems, cpu_patches_a_second())).write()
    return sheet


@dataclass(frozen=True)
class _Previewing(Job[How, Preview]):
    takes = "slide or a volume"
    listed: Listed
    patch_um: float

    def name_of(self, path: Path) -> str:
        return (volume_name if isinstance(self.listed[path.absolute()][0], ReadOptions) else slide_name)(path)

    def identify(self, path: Path, how: How) -> InputId:
        with open_volume(path) if isinstance(how, ReadOptions) else open_slide(path, how) as image:
            return identify(image.sources)

    def produce(self, results: ResultsFolder, name: str, path: Path, how: How, specimen: Specimen) -> Preview:
        check_replaceable(results.path / name, RESULT_FILE, overwrite=True)
        picture: Picture | None
        if isinstance(how, ReadOptions):
            with open_volume(path) as volume:
                found, picture = preview_volume(Biopsy(volume, how), Patching(self.patch_um))
                identity = identify(volume.sources)
        else:
            with open_slide(path, how) as slide:
                found, picture = preview_slide(slide, Tiling(self.patch_um, follow_tissue=True))
                identity = identify(slide.sources)
        found = found.but(input=Input.of(path, identity), **dict(specimen)).at(results.path / name)
        with results.writing(name) as draft:
            write_report(draft, found, picture)
            return results.seal(draft, name, found, identity)

    def fail(self, results: ResultsFolder, name: str, origin: Origin, error: Exception, why: str) -> None:
        slides = {Input.of(path).path for path, (how, _) in self.listed.items() if not isinstance(how, ReadOptions)}
        failed = Preview.failed(origin, why).but(is_slide=origin.input.path in slides).at(results.path / name)
        results.note_failure(name, failed, lambda draft: write_report(draft, failed))
