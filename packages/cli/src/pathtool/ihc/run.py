"""`pathtool ihc run`."""

from dataclasses import asdict, dataclass
from pathlib import Path

from ihcreq import Decision, not_assessed
from pathio import InputId, PathioError, Slide, find_slides, identify, slide_name
from pathtool.batch.jobs import Job
from pathtool.batch.running import Outcomes
from pathtool.encoding.feature_files import find_feature_files
from pathtool.encoding.listing import Inputs, list_slides
from pathtool.encoding.usable import Unusable
from pathtool.files import StrPath
from pathtool.ihc.foci import find_foci
from pathtool.ihc.model import IhcModel
from pathtool.ihc.report import Evidence, write_report
from pathtool.results import Input, Origin, ResultsFolder, Settings, SlideResult, Specimen


@dataclass(frozen=True)
class Requesting(Job[float | None, SlideResult]):
    """A loaded model, and how to apply it."""

    takes = "slide"
    model: IhcModel
    mpp: float | None = None
    overwrite: bool = False

    def run(self, inputs: Inputs, out: StrPath) -> Outcomes[SlideResult]:
        """Decide on slides or feature files, or folders or tables of them. An unreadable one fails, `not_assessed`."""
        listed = list_slides(inputs, self.mpp, find_feature_files if self.model.card.features else find_slides)
        _ = self.model.source, self.model.requester  # Missing weights are one error, not one for each slide.
        compute = self.model.compute
        return self.run_all(listed, ResultsFolder(out, self.overwrite), compute.progress, compute.scheduler)

    def one(self, path: StrPath, folder: StrPath, specimen: Specimen | None = None) -> SlideResult:
        """Decide on one slide, and write its result to `folder`."""
        results = ResultsFolder(Path(folder).parent, self.overwrite)
        return self.attempt(results, Path(folder).name, Path(path), self.mpp, specimen or Specimen())

    def judge(self, slide: Slide) -> tuple[Decision, Evidence | None]:
        """The decision and what it rests on, writing nothing but the cache."""
        try:
            encoded = self.model.source.encode(slide, self.model.compute.progress)
        except Unusable as unusable:
            return not_assessed(unusable.code, unusable.reason), None
        assessment = self.model.requester.assess(encoded.tiles)
        (decision,), coverage = encoded.account.decide(assessment, self.model.requester.threshold)
        foci = find_foci(encoded, assessment.outputs, assessment.request) if decision.score is not None else []
        return decision, Evidence(encoded, assessment, foci, coverage)

    def name_of(self, path: Path) -> str:
        return slide_name(path)

    def identify(self, path: Path, how: float | None) -> InputId:
        with self.model.open(path, how) as slide:
            return identify(slide.sources)

    def produce(
        self, results: ResultsFolder, name: str, path: Path, how: float | None, specimen: Specimen
    ) -> SlideResult:
        with self.model.open(path, how) as slide:
            identity, settings = identify(slide.sources), Settings(mpp=slide.mpp, precision=self.model.source.precision)
            origin = Origin(
                input=Input.of(path, identity), model_sha256=self.model.sha256, settings=settings, **dict(specimen)
            )
            if finished := results.finished(name, SlideResult, origin, identity):
                return finished
            decision, evidence = self.judge(slide)
            result = self._result(origin, decision, evidence).at(results.path / name)
            with results.writing(name) as draft:
                write_report(draft, result, evidence, self.model)
                return results.seal(draft, name, result, identity)

    def fail(self, results: ResultsFolder, name: str, origin: Origin, error: Exception, why: str) -> None:
        cause = ("unreadable", f"the slide is unreadable. {why}") if isinstance(error, PathioError) else ("failed", why)
        failed = self._result(origin.but(model_sha256=self.model.sha256), not_assessed(*cause), None)
        failed = failed.but(failure=failed.reason).at(results.path / name)
        results.note_failure(name, failed, lambda draft: write_report(draft, failed, None, self.model))

    def _result(self, origin: Origin, decision: Decision, evidence: Evidence | None) -> SlideResult:
        card = self.model.card
        warnings = card.cautions()
        result = SlideResult(**dict(origin), **asdict(decision), threshold=self.model.requester.threshold)
        if evidence:
            encoded = evidence.encoded
            if card.features and not card.features.encoder:
                warnings.append("The feature files do not name their encoder. Make sure that it is training's.")
            if evidence.foci and not encoded.slide.mpp:
                warnings.append("The file stores no pixel size, so foci.geojson is empty. Give the slide's with --mpp.")
            if inked := encoded.account.through_ink_mm2:
                warnings.append(
                    f"{inked:.2f} mm2 of the tissue was seen through ink, where a focus is more easily missed."
                )
            result = result.but(
                foci=tuple(focus.record() for focus in evidence.placed_foci),
                tiles=len(encoded.tiles),
                tissue_mm2=round(encoded.tissue_mm2, 3),
                blurred_share=round(encoded.account.blurred_share, 4),
                unfamiliar_share=round(evidence.assessment.unfamiliar_share, 4),
            )
            if coverage := evidence.coverage:
                result = result.but(
                    assessed_mm2=round(coverage.assessed_mm2, 4),
                    unseen_mm2={cause: round(mm2, 4) for cause, mm2 in coverage.unseen_mm2.items()},
                    pieces=evidence.pieces(scored=decision.score is not None),
                )
        return result.but(warnings=tuple(filter(None, warnings)))
