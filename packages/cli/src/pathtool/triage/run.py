"""`pathtool triage run`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from mil3d import Augmented, most_read, search_profile
from pathfeat.carp3d import SliceFiles, find_slice_files, group_specimens
from pathio import Biopsy, InputId, ReadOptions, open_volume, volume_name
from pathtool.batch.jobs import Job
from pathtool.batch.running import Outcomes
from pathtool.encoding.listing import Inputs, as_paths, list_volumes
from pathtool.encoding.volumes import FileStack, PixelStack, Stack
from pathtool.errors import PathtoolError
from pathtool.files import StrPath
from pathtool.progress import Progress
from pathtool.results import Input, Origin, ResultsFolder, Specimen, VolumeResult
from pathtool.triage.findings import Findings, Selection
from pathtool.triage.model import TriageModel
from pathtool.triage.report import write_report

How = ReadOptions | SliceFiles


@dataclass(frozen=True)
class Triage(Job[How, VolumeResult]):
    """A loaded model, and how to apply it."""

    takes = "volume"
    model: TriageModel
    selection: Selection = field(default_factory=Selection)
    reading: ReadOptions = field(default_factory=ReadOptions)
    overwrite: bool = False

    def run(self, inputs: Inputs, out: StrPath) -> Outcomes[VolumeResult]:
        """Triage volumes, folders or tables of them, or CARP3D features."""
        files, compute = {path: find_slice_files(path) for path in as_paths(inputs)}, self.model.compute
        listed: dict[Path, tuple[How, Specimen]] = {}
        listed |= list_volumes([path for path, found in files.items() if not found], self.reading)
        if listed and self.model.card.encoder:
            _ = self.model.source.encoder  # Missing weights are one error, not one for each volume.
        step_um = self.reading.voxel_um[0] if self.reading.voxel_um else self.model.card.feature_step_um
        for specimen in group_specimens([file for found in files.values() for file in found], step_um):
            listed[specimen.path.absolute()] = specimen, Specimen()
        return self.run_all(listed, ResultsFolder(out, self.overwrite), compute.progress, compute.scheduler)

    def assess(self, stack: Stack) -> Findings:
        """Score the slices and choose the sections, writing nothing but the cache."""
        classifier, depths, progress = self.model.classifier, stack.depths_um, self.model.compute.progress
        tissue = np.zeros(len(depths))
        """In square millimetres or, without pixels, in patches."""

        def read(progress: Progress, indices: list[int]) -> Iterator[Augmented]:
            stack.encode_missing(indices, progress)
            for index in indices:
                features = stack.features(index)
                if features.shape[2] != classifier.n_features_in_:
                    raise PathtoolError(
                        f"{stack.path}: has {features.shape[2]} features a patch, not {classifier.n_features_in_}. "
                        "Use the training encoder."
                    )
                tissue[index] = stack.layout(index)[1].sum() if isinstance(stack, PixelStack) else len(features)
                yield Augmented(features)

        if self.selection.search and isinstance(stack, PixelStack):
            with progress(f"Searching {volume_name(stack.path)}", most_read(classifier, depths)) as advance:
                each_round = partial(read, lambda *_: nullcontext(advance))
                profile = search_profile(classifier, each_round, depths, partial(self.selection.choose, tissue=tissue))
        else:
            profile = classifier.depth_profile(read(progress, list(range(len(depths)))), depths)
        return Findings(
            stack.slices, profile, tissue, self.selection, self.model.cautions(stack), isinstance(stack, PixelStack)
        )

    def name_of(self, path: Path) -> str:
        return volume_name(path)

    def identify(self, path: Path, how: How) -> InputId:
        with self._open(path, how) as stack:
            return stack.identity

    def produce(self, results: ResultsFolder, name: str, path: Path, how: How, specimen: Specimen) -> VolumeResult:
        with self._open(path, how) as stack:
            precision = stack.source.encoder.precision if isinstance(stack, PixelStack) else None
            origin = Origin(
                input=Input.of(path, stack.identity),
                model_sha256=self.model.sha256,
                settings=stack.settings.but(precision=precision, **asdict(self.selection)),
                **dict(specimen),
            )
            if finished := results.finished(name, VolumeResult, origin, stack.identity):
                return finished
            findings = self.assess(stack)
            result = findings.result(origin).at(results.path / name)
            with results.writing(name) as draft:
                write_report(draft, result, findings, stack, self.model)
                return results.seal(draft, name, result, stack.identity)

    def fail(self, results: ResultsFolder, name: str, origin: Origin, error: Exception, why: str) -> None:
        results.note_failure(name, VolumeResult.failed(origin, why))

    @contextmanager
    def _open(self, path: Path, how: How) -> Iterator[Stack]:
        if isinstance(how, SliceFiles):
            self.model.check_kind(path, is_volume=False)
            yield FileStack(how)
            return
        with open_volume(path) as volume:
            self.model.check_kind(path, is_volume=True)
            yield PixelStack(Biopsy(volume, self.model.card.reading.complete(volume, how)), self.model.source)
