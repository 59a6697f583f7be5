"""A triage model: the classifier, and all that must be done to a volume before it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from mil3d import MILClassifier
from pathfeat import Encoder, choose_device
from pathio import Patching, ReadOptions
from pathtool.encoding.reading import merge_reading
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.errors import PathtoolError
from pathtool.model_folder import Card, EncoderRecord, LoadedModel, TrainedOn
from pathtool.triage.habits import Habits
from pathtool.triage.labels import Labels

CLASSIFIER_FILE = "classifier.safetensors"


class TrainingSummary(TrainedOn):
    slices: int
    slices_by_label: dict[str, int]
    augmentations: int


class TriageCard(Card):
    job: str = "triage"
    classes: list[str]
    high_risk: list[str]
    encoder: EncoderRecord | None
    """None, like `preprocessing`, for a model trained on features made elsewhere."""
    preprocessing: Patching | None
    feature_step_um: float | None
    reading: Habits
    classifier: dict[str, str | int | float | None]
    training: TrainingSummary


class TriageModel(LoadedModel[TriageCard]):
    def __init__(self, folder: Path, compute: Compute | None = None, weights: Mapping[str, Path] | None = None) -> None:
        """Load a model's folder. `weights` stands in for the hub on a machine that cannot reach it."""
        super().__init__(TriageCard, folder, compute, weights)
        self.classifier = MILClassifier.load(self.folder / CLASSIFIER_FILE, choose_device(self.compute.device))

    def understand(self, labels: Labels) -> Labels:
        """A table's labels and features, read as training's were."""
        step_um = self.card.feature_step_um
        reading = merge_reading(labels.reading, ReadOptions((step_um, 1, 1) if step_um else None))
        return replace(labels, high_risk=labels.high_risk or self.card.high_risk, reading=reading)

    @cached_property
    def encoder(self) -> Encoder | None:
        return self.card.encoder.load(self.folder, self.compute, self._weights) if self.card.encoder else None

    @property
    def recipe(self) -> Recipe:
        if self.card.encoder is None or self.card.preprocessing is None:
            return Recipe()
        return Recipe(self.card.encoder.name, self.card.preprocessing)

    def check_kind(self, path: Path, is_volume: bool) -> None:
        """Features of equal width from two pipelines are still not the same features."""
        if is_volume != (self.card.encoder is not None):
            given, trained = ("a volume", "features made elsewhere")[:: 1 if is_volume else -1]
            raise PathtoolError(f"{path}: is {given}, but {self.folder} takes {trained}. Train a model on this kind.")
