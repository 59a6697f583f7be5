"""An IHC model: the requester, and all that must be done to a slide before it."""

from functools import cached_property
from pathlib import Path

from ihcreq import OperatingPoint, Requester, load_requester
from pathfeat import choose_device
from pathfeat.foreign import FeatureKind
from pathio import Slide, Tiling
from pathtool.encoding.feature_files import FeatureFiles, is_feature_file, unlike_training
from pathtool.encoding.recipe import SlideRecipe
from pathtool.encoding.segmenters import SEGMENTER_FILE
from pathtool.encoding.slides import SlideEncoder, SlideSource
from pathtool.errors import PathtoolError
from pathtool.files import StrPath
from pathtool.ihc.manifest import Entry, Manifest, read_manifest
from pathtool.records import Json
from pathtool.trained import EncoderRecord, LoadedModel, TrainedCard, TrainedOn


class TrainingSummary(TrainedOn):
    slides: int
    requested: int
    foci: int
    slides_left_out: int
    seed: int


class IhcCard(TrainedCard):
    job: str = "ihc"
    classes: tuple[str, str] = ("no_request", "request")
    encoder: EncoderRecord
    preprocessing: Tiling
    features: FeatureKind | None = None
    """For a model that takes feature files, whose `encoder` is only a name."""
    members: str
    prevalence: float
    sensitivity: float
    operating_points: list[OperatingPoint]
    """Out of fold, on the slides that the thresholds were chosen from."""
    training: TrainingSummary

    @classmethod
    def from_version_1(cls, stored: Json) -> Json:
        return stored | {"operating_points": [point | {"promised": True} for point in stored["operating_points"]]}

    @property
    def operating_point(self) -> OperatingPoint:
        return next(point for point in self.operating_points if point.aim == self.sensitivity)

    def why_not_automatic(self) -> str | None:
        """Why its orders may not go without a person, whatever the site."""
        return " ".join(filter(None, [self.training.caution(), *self._unpromised()])) or None

    def cautions(self) -> list[str]:
        return self._unpromised() + super().cautions()

    def _unpromised(self) -> list[str]:
        if not self.adaptation or (point := self.operating_point).promised:
            return []
        return [
            f"This model promises no sensitivity: it was adapted with only {point.sensitivity.patients} patients "
            f"who needed IHC, too few to set a threshold for {point.aim:g}."
        ]


class IhcModel(LoadedModel[IhcCard]):
    card_type = IhcCard

    @cached_property
    def requester(self) -> Requester:
        return load_requester(self.folder, choose_device(self.compute.device))

    @cached_property
    def source(self) -> SlideSource:
        if self.card.features:
            return FeatureFiles(self.card.features)
        segmenter = self.folder / SEGMENTER_FILE if SEGMENTER_FILE in self.card.files_sha256 else None
        recipe = SlideRecipe(self.card.encoder.name, self.card.preprocessing, segmenter)
        return SlideEncoder(recipe, self.card.encoder.load(self, recipe.tiling), self.compute)

    def open(self, path: Path, mpp: float | None) -> Slide:
        if problem := self._other_kind(is_feature_file(path)):
            raise PathtoolError(f"{path}: {problem}")
        return self.source.open(path, mpp)

    def read_unseen(self, manifest: Manifest | StrPath) -> list[Entry]:
        """A table's slides, if the model can take them and has seen none of their patients."""
        table, entries = read_manifest(manifest)
        self.card.training.refuse_known(entries)
        for entry in entries:
            own, theirs = self.card.features, entry.signature
            if problem := self._other_kind(theirs is not None):
                entry.row.complain(problem)
            elif own and theirs and (difference := own.difference(theirs.kind)):
                entry.row.complain(unlike_training(difference))
        table.check()
        return entries

    def _other_kind(self, is_features: bool) -> str | None:
        if (own := self.card.features) and not is_features:
            return f"is not a feature file, but {self.folder} takes {own.tool}'s. Give one, or train on slides."
        if is_features and not own:
            return f"is a feature file, but {self.folder} takes slides. Give the slide, or train on such files."
        return None
