"""An IHC model: the requester, and all that must be done to a slide before it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ihcreq import Rate, load_requester
from pathfeat import choose_device
from pathfeat.foreign import FeatureKind
from pathio import Tiling
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.segmenters import SEGMENTER_FILE
from pathtool.encoding.slides import SlideEncoder
from pathtool.errors import PathtoolError
from pathtool.model_folder import Card, EncoderRecord, LoadedModel, Record, TrainedOn


class OperatingPoint(Record):
    """Out of fold, on the slides that the threshold was chosen from."""

    aim: float
    threshold: float
    sensitivity: Rate
    false_positive_rate: Rate


class TrainingSummary(TrainedOn):
    slides: int
    requested: int
    foci: int
    slides_left_out: int
    seed: int


class IhcCard(Card):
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
    training: TrainingSummary

    @property
    def operating_point(self) -> OperatingPoint:
        return next(point for point in self.operating_points if point.aim == self.sensitivity)


class IhcModel(LoadedModel[IhcCard]):
    def __init__(self, folder: Path, compute: Compute | None = None, weights: Mapping[str, Path] | None = None) -> None:
        """Load a model's folder. `weights` stands in for the hub on a machine that cannot reach it."""
        super().__init__(IhcCard, folder, compute, weights)
        self.requester = load_requester(self.folder, choose_device(self.compute.device))

    def mismatch(self, kind: FeatureKind | None) -> str | None:
        """Why it cannot take this kind of features, or with None a slide."""
        own = self.card.features
        if own is None:
            problem = f"is a feature file, but {self.folder} takes slides. Give the slide, or train on such files."
            return problem if kind else None
        if kind is None:
            return f"is not a feature file, but {self.folder} takes {own.tool}'s. Give one, or train on slides."
        difference = own.difference(kind)
        return difference and f"its features are {difference} as in training. Encode it as training's slides were."

    def check_features(self, path: Path, kind: FeatureKind | None) -> None:
        if problem := self.mismatch(kind):
            raise PathtoolError(f"{path}: {problem}")

    @cached_property
    def encoder(self) -> SlideEncoder:
        if self.card.features:
            raise PathtoolError(f"{self.folder}: takes {self.card.features.tool}'s feature files. Train one on slides.")
        segmenter = self.folder / SEGMENTER_FILE if SEGMENTER_FILE in self.card.files_sha256 else None
        recipe = SlideRecipe(self.card.encoder.name, self.card.preprocessing, segmenter)
        return SlideEncoder(recipe, self.card.encoder.load(self.folder, self.compute, self._weights), self.compute)
