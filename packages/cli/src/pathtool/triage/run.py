"""`pathtool triage run`."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mil3d import Augmented, most_read, search_profile
from pathio import Biopsy, ReadOptions, open_volume, volume_name
from pathtool.batch.naming import name_inputs
from pathtool.batch.results import RESULT_FILE, finished_result, provenance, results_in
from pathtool.batch.running import Outcomes, run_each
from pathtool.encoding.listing import list_volumes
from pathtool.encoding.reading import reading_cells
from pathtool.encoding.volumes import BiopsyFeatures
from pathtool.errors import PathtoolError, UsageError
from pathtool.files import whole_folder, write_json
from pathtool.progress import Progress
from pathtool.tables.write import write_csv
from pathtool.triage.carp3d import FeatureFiles, feature_files, group_specimens
from pathtool.triage.findings import Findings, Selection
from pathtool.triage.model import TriageModel
from pathtool.triage.report import write_report

Result = dict[str, Any]


@dataclass(frozen=True)
class Triage:
    """A loaded model, and how to apply it."""

    model: TriageModel
    selection: Selection = field(default_factory=Selection)
    reading: ReadOptions = field(default_factory=ReadOptions)
    overwrite: bool = False

    def run(self, inputs: Iterable[Path], out: Path) -> Outcomes[Result]:
        """Triage volumes, folders or tables of them, or CARP3D features. Each result is that input's `result.json`."""
        paths, out = list(map(Path, inputs)), Path(out).absolute()
        if not paths:
            raise UsageError("There are no inputs. Name a volume, or a folder of them.")
        step_um = self.reading.voxel_um[0] if self.reading.voxel_um else self.model.card.feature_step_um
        files = [file for path in paths for file in feature_files(path)]
        specimens = {found.path.absolute(): found for found in group_specimens(files, step_um)}
        volumes = list_volumes((path for path in paths if not feature_files(path)), self.reading)
        if volumes:
            _ = self.model.encoder  # Missing weights are one error, not one for each volume.

        def one(name: str, path: Path) -> Result:
            if path in specimens:
                return self._features(specimens[path], out / name)
            return self._volume(path, volumes[path.absolute()], out / name)

        compute = self.model.compute
        outcomes = run_each(name_inputs([*volumes, *specimens], volume_name), one, compute.progress, compute.scheduler)
        _write_summary(out, outcomes.failed)
        return outcomes

    def _volume(self, path: Path, reading: ReadOptions, folder: Path) -> Result:
        model = self.model
        with open_volume(path) as volume:
            biopsy = Biopsy(volume, model.card.reading.complete(volume, reading))
            model.check_kind(path, is_volume=True)
            assert model.encoder is not None
            stack = BiopsyFeatures(biopsy, model.recipe, model.encoder, model.compute.cache)
            inherited = reading_cells(biopsy.options).keys() - reading_cells(reading).keys()
            settings = {
                **biopsy.settings(),
                "from_training": sorted(inherited),
                "precision": model.encoder.precision,
            }
            return self._triage(stack, path, settings, folder)

    def _features(self, files: FeatureFiles, folder: Path) -> Result:
        self.model.check_kind(files.path, is_volume=False)
        width, expected = files.features(0).shape[2], self.model.classifier.n_features_in_
        if width != expected:
            raise PathtoolError(
                f"{files.path}: has {width} features a patch, not {expected}. Use the training encoder."
            )
        return self._triage(files, files.path, {"step_um": files.step_um}, folder)

    def _triage(self, stack: BiopsyFeatures | FeatureFiles, path: Path, settings: Result, folder: Path) -> Result:
        settings |= asdict(self.selection)
        origin = provenance("triage", path, stack.fingerprint, self.model.sha256, settings)
        if finished := finished_result(folder, origin, self.overwrite):
            return finished
        findings = self.assess(stack)
        result = origin | findings.as_json()
        with whole_folder(folder) as draft:
            write_csv(draft / "profile.csv", *findings.as_table())
            write_report(draft, folder.name, findings, stack, self.model, result)
            write_json(draft / RESULT_FILE, result)
        return result

    def assess(self, stack: BiopsyFeatures | FeatureFiles) -> Findings:
        """Score the slices and choose the sections, writing nothing but the cache."""
        classifier, caution = self.model.classifier, self.model.card.training.caution()
        if isinstance(stack, FeatureFiles):
            features = (Augmented(stack.features(index)) for index in range(len(stack.slices)))
            profile = classifier.depth_profile(features, stack.depths_um)
            return Findings(stack.slices, profile, None, self.selection, caution)
        depths, slices = stack.biopsy.depths_um, list(range(stack.biopsy.n_slices))
        tissue = np.zeros(len(slices))

        def read(progress: Progress, indices: list[int]) -> Iterator[Augmented]:
            stack.encode_missing(indices, progress)
            for index in indices:
                tissue[index] = stack.layout(index)[1].sum(dtype=np.float64)
                yield Augmented(stack.features(index))

        progress = self.model.compute.progress
        if self.selection.search:
            name = volume_name(stack.biopsy.volume.path)
            with progress(f"Searching {name}", most_read(classifier, depths)) as advance:
                each_round = partial(read, lambda *_: nullcontext(advance))
                profile = search_profile(
                    classifier, each_round, depths, partial(self.selection.choose, tissue_mm2=tissue)
                )
        else:
            profile = classifier.depth_profile(read(progress, slices), depths)
        cautions = [*self.model.card.reading.cautions(stack.biopsy), *([caution] if caution else [])]
        return Findings(slices, profile, tissue, self.selection, " ".join(cautions) or None)


def _write_summary(out: Path, failed: dict[str, str]) -> None:
    """Every result in the folder, failures first and then the highest risk."""
    rows: list[tuple[Any, ...]] = [(name, "failed", None, None, None, why) for name, why in failed.items()]
    results = {name: result for name, result in results_in(out, "triage").items() if name not in failed}
    for name, result in sorted(results.items(), key=lambda item: -(item[1]["risk"] or 0)):
        first: Result = next(iter(result["selected"]), {})
        place = (first.get("slice"), first.get("depth_um"))
        rows.append((name, result["status"], result["risk"], *place, " ".join(result["warnings"])))
    write_csv(out / "summary.csv", ("volume", "status", "risk", "slice", "depth_um", "message"), rows)
