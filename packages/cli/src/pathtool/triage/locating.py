"""From a row of labels to the slice that it names."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from pathfeat.carp3d import find_slice_files, group_specimens
from pathio import SECTION_NAME, Biopsy, PathioError, ReadOptions, Volume, by_specimen, open_volume
from pathtool.encoding.reading import reading_in
from pathtool.encoding.volumes import FileStack, PixelStack, Stack, VolumeEncoder
from pathtool.errors import PathtoolError, worded
from pathtool.tables.row import Row
from pathtool.triage.training_options import TrainingOptions, pixels_of

log = logging.getLogger(__name__)


class Opener:
    """Opens each volume of a table once, however many rows name it."""

    def __init__(
        self, reading: ReadOptions, source: VolumeEncoder, trained: TrainingOptions | None, kept: ExitStack
    ) -> None:
        self.reading, self._source, self._trained, self._kept = reading, source, trained, kept
        self._volumes: dict[Path, Volume] = {}
        self._stacks: dict[Path, PixelStack] = {}

    def stack(self, row: Row, path: Path) -> PixelStack | None:
        if (options := reading_in(row, self.reading)) is None:
            return None
        try:
            if path not in self._volumes:
                self._volumes[path] = self._kept.enter_context(open_volume(path))
            volume = self._volumes[path]
            biopsy = Biopsy(volume, self._trained.complete(volume, options) if self._trained else options)
        except (PathioError, PathtoolError) as error:
            row.complain(worded(error))
            return None
        # BigDataViewer's two files are one volume, so it is known by its first source, not by its path.
        known = self._stacks.setdefault(volume.sources[0].resolve(), stack := PixelStack(biopsy, self._source))
        if known.settings != stack.settings:
            row.complain("reads its volume with other settings than an earlier row. Make them agree.")
        return known

    def warn_of_colours(self) -> None:
        biopsies = [stack.biopsy for stack in self._stacks.values()]
        if len(set(map(pixels_of, biopsies))) > 1:
            log.warning("The table mixes fluorescence with false-coloured RGB. A model can learn that difference.")
        for biopsy in biopsies:
            for caution in self._trained.cautions(biopsy) if self._trained else ():
                log.warning("%s: %s", biopsy.volume.path, caution)


def locate_slices(rows: list[Row], opener: Opener) -> Iterator[tuple[Row, Stack, int]]:
    for row in rows:
        path, number = row.path("volume", required=True), row.whole_number("slice")
        depth_um = row.number_in("depth_um")
        if not row.text("slice") and not row.text("depth_um"):
            row.complain("has neither a slice nor a depth_um.")
        if path is None or (stack := opener.stack(row, path)) is None:
            continue
        biopsy = stack.biopsy
        by_depth = None if depth_um is None else round(depth_um / biopsy.step_um)
        index = by_depth if number is None else number
        if index is not None and by_depth not in (None, index):
            row.complain(f"slice {number} is not at depth_um {depth_um:g}. Keep one of the two.")
        elif index is not None and index >= biopsy.n_slices:
            row.complain(f"slice {index} is out of range: its volume has slices 0 to {biopsy.n_slices - 1}.")
        elif index is not None:
            yield row, stack, index


def locate_carp3d(rows: list[Row], folder: Path, opener: Opener) -> Iterator[tuple[Row, Stack, int]]:
    """Its `slide_id` is `<specimen>_<slice>`: the name of a feature file, or else of a section."""
    if files := find_slice_files(folder):
        return _locate_features(rows, folder, files, opener.reading.voxel_um[0] if opener.reading.voxel_um else None)
    if folder.is_dir() and (sections := by_specimen(sorted(folder.glob("[!.]*")))):
        return _locate_sections(rows, folder, sections, opener)
    raise PathtoolError(
        f"{folder}: holds no pt_files/<specimen>_<slice>.pt, nor sections of such names. "
        "Say where they are with --features."
    )


def _locate_sections(
    rows: list[Row], folder: Path, sections: dict[str, dict[int, Path]], opener: Opener
) -> Iterator[tuple[Row, Stack, int]]:
    for row in rows:
        name = SECTION_NAME.fullmatch(re.sub(r"\.(tiff?|png|jpe?g)$", "", row.text("slide_id"), flags=re.IGNORECASE))
        if not name or int(name[2]) not in sections.get(name[1], {}):
            row.complain(f"there is no section {row.text('slide_id')} in {folder}.")
        elif stack := opener.stack(row, folder / name[1]):
            yield row, stack, list(sections[name[1]]).index(int(name[2]))


def _locate_features(
    rows: list[Row], folder: Path, files: list[Path], step_um: float | None
) -> Iterator[tuple[Row, Stack, int]]:
    specimens = {found.path.name: FileStack(found) for found in group_specimens(files, step_um)}
    for row in rows:
        name = SECTION_NAME.fullmatch(row.text("slide_id").removesuffix(".pt"))
        if name and name[1] in specimens and int(name[2]) in specimens[name[1]].slices:
            yield row, specimens[name[1]], specimens[name[1]].slices.index(int(name[2]))
        else:
            row.complain(f"there is no feature file {row.text('slide_id')}.pt in {folder}.")
