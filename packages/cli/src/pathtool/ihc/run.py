"""`pathtool ihc run`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ihcreq import Decision, Tiles, decide, not_assessed
from pathio import PathioError, Slide, find_slides, open_slide, slide_name, stamp
from pathtool.batch.naming import name_inputs
from pathtool.batch.results import RESULT_FILE, finished_result, provenance, read_result, results_in
from pathtool.batch.running import Outcomes, run_each
from pathtool.encoding.listing import list_slides
from pathtool.encoding.slides import Unusable
from pathtool.errors import UsageError, worded
from pathtool.files import whole_folder, write_json
from pathtool.ihc.feature_files import find_feature_files, is_feature_file, load_features
from pathtool.ihc.feature_run import judge_features
from pathtool.ihc.foci import Focus, as_geojson, find_foci
from pathtool.ihc.model import IhcModel
from pathtool.ihc.report import FOCI_SHOWN, Evidence, write_feature_report, write_report
from pathtool.tables.write import write_csv

Result = dict[str, Any]


@dataclass(frozen=True)
class Requesting:
    """A loaded model, and how to apply it."""

    model: IhcModel
    mpp: float | None = None
    overwrite: bool = False

    def run(self, inputs: Iterable[Path], out: Path) -> Outcomes[Result]:
        """Decide on slides or feature files, or folders or tables of them. An unreadable one fails, `not_assessed`."""
        find = find_feature_files if self.model.card.features else find_slides
        listed, out, compute = list_slides(inputs, self.mpp, find), Path(out).absolute(), self.model.compute
        slides = name_inputs(listed, slide_name)
        if not slides:
            raise UsageError("There are no inputs. Name a slide, or a folder of them.")
        if not self.model.card.features:
            _ = self.model.encoder  # Missing weights are one error, not one for each slide.

        def one(name: str, path: Path) -> Result:
            return replace(self, mpp=listed[path.absolute()]).one(path, out / name)

        outcomes = run_each(slides, one, compute.progress, compute.scheduler)
        _write_decisions(out, outcomes.failed)
        return outcomes

    def judge(self, slide: Slide) -> tuple[Decision, Evidence | None]:
        """The decision and what it rests on, writing nothing but the cache."""
        model = self.model
        try:
            encoded = model.encoder.encode(model.encoder.tiles(slide), model.compute.progress)
        except Unusable as unusable:
            return not_assessed(unusable.code, unusable.reason), None
        tiles = Tiles(encoded.features, encoded.tiles.centres_um(encoded.positions), encoded.tiles.read)
        assessment = model.requester.assess(tiles)
        decision = decide(assessment, model.requester.threshold, encoded.blurred_share)
        foci = find_foci(encoded, assessment.outputs, assessment.request) if decision.score is not None else []
        return decision, Evidence(encoded, tiles, assessment, foci)

    def one(self, path: Path, folder: Path) -> Result:
        """Decide on one slide, and write its result to `folder`."""
        # A result without a decision may always be replaced: the slide has been rescanned, or given its size.
        overwrite = self.overwrite or (
            (folder / RESULT_FILE).is_file() and read_result(folder).get("decision") == "not_assessed"
        )
        try:
            if is_feature_file(path):
                return self._features(path, folder, overwrite)
            self.model.check_features(path, None)
            with open_slide(path, self.mpp) as slide:
                origin = self._origin(path, stamp(slide.sources), slide.mpp)
                return finished_result(folder, origin, overwrite) or self._write(folder, origin, *self.judge(slide))
        except PathioError as error:
            if overwrite or not folder.exists():
                origin = self._origin(path, "", None)
                finished_result(folder, origin, overwrite)
                self._write(
                    folder, origin, not_assessed("unreadable", f"the slide is unreadable. {worded(error)}"), None
                )
            raise

    def _features(self, path: Path, folder: Path, overwrite: bool) -> Result:
        mark, file = stamp([path] if path.exists() else []), load_features(path, self.mpp)
        origin = self._origin(path, mark, (file.mpp, file.mpp) if file.mpp else None)
        if finished := finished_result(folder, origin, overwrite):
            return finished
        found = judge_features(file, self.model, FOCI_SHOWN)
        result = origin | found.figures | self._common(found.foci, found.warnings)
        with whole_folder(folder) as draft:
            write_json(draft / "foci.geojson", as_geojson(found.foci))
            write_feature_report(draft / "report.html", folder.name, result, found.picture, self.model)
            write_json(draft / RESULT_FILE, result)
        return result

    def _common(self, foci: list[Focus], warnings: list[str]) -> Result:
        caution = self.model.card.training.caution()
        return {
            "threshold": self.model.requester.threshold,
            "warnings": [caution, *warnings] if caution else warnings,
            "foci": [focus.as_json() for focus in foci],
        }

    def _origin(self, path: Path, mark: str, mpp: tuple[float, float] | None) -> Result:
        encoder = self.model.card.encoder if self.model.card.features else self.model.encoder.encoder
        settings = {"mpp": list(mpp) if mpp else None, "precision": encoder.precision}
        return provenance("ihc", path, mark, self.model.sha256, settings)

    def _write(self, folder: Path, origin: Result, decision: Decision, evidence: Evidence | None) -> Result:
        foci = evidence.foci if evidence else []
        result = origin | asdict(decision) | self._common(foci, [])
        if evidence:
            result |= {
                "tiles": len(evidence.tiles),
                "tissue_mm2": round(evidence.encoded.tiles.tissue.area_mm2, 3),
                "blurred_share": round(evidence.encoded.blurred_share, 4),
                "unfamiliar_share": round(evidence.assessment.unfamiliar_share, 4),
            }
        with whole_folder(folder) as draft:
            write_json(draft / "foci.geojson", as_geojson(foci))
            write_report(draft / "report.html", folder.name, result, evidence, self.model)
            write_json(draft / RESULT_FILE, result)
        return result


def _write_decisions(out: Path, failed: dict[str, str]) -> None:
    """Every result in the folder. A slide that failed now is not assessed, whatever an older result says."""
    columns = ("decision", "score", "threshold", "reason")
    rows = {name: [result[column] for column in columns] for name, result in results_in(out, "ihc").items()}
    for name, why in failed.items():
        if name not in rows or rows[name][0] != "not_assessed":
            rows[name] = ["not_assessed", None, None, why]
    write_csv(out / "decisions.csv", ("slide", *columns), ([name, *row] for name, row in sorted(rows.items())))
