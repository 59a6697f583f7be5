"""A triage model: the classifier, and all that must be done to a volume before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from mil3d import MILClassifier
from pathfeat import choose_device
from pathio import Patching, ReadOptions
from pathtool.encoding.reading import merge_reading
from pathtool.encoding.recipe import Recipe
from pathtool.encoding.volumes import VERSION_1_PATCHING, PixelStack, Stack, VolumeEncoder
from pathtool.errors import PathtoolError
from pathtool.files import StrPath
from pathtool.records import Json
from pathtool.trained import EncoderRecord, LoadedModel, TrainedCard, TrainedOn
from pathtool.triage.labels import Cohort, Labels, open_cohort
from pathtool.triage.training_options import TrainingOptions

CLASSIFIER_FILE = "classifier.safetensors"


class TrainingSummary(TrainedOn):
    slices: int
    slices_by_label: dict[str, int]
    augmentations: int


class TriageCard(TrainedCard):
    job: str = "triage"
    classes: list[str]
    high_risk: list[str]
    encoder: EncoderRecord | None
    """None, like `preprocessing`, for a model trained on features made elsewhere."""
    preprocessing: Patching | None
    feature_step_um: float | None
    reading: TrainingOptions
    classifier: dict[str, str | int | float | None]
    training: TrainingSummary

    @classmethod
    def from_version_1(cls, stored: Json) -> Json:
        return stored | {"preprocessing": stored["preprocessing"] and stored["preprocessing"] | VERSION_1_PATCHING}


class TriageModel(LoadedModel[TriageCard]):
    card_type = TriageCard

    @cached_property
    def classifier(self) -> MILClassifier:
        return MILClassifier.load(self.folder / CLASSIFIER_FILE, choose_device(self.compute.device))

    @cached_property
    def source(self) -> VolumeEncoder:
        if self.card.encoder is None or self.card.preprocessing is None:
            return VolumeEncoder(Recipe(), self.compute)
        recipe = Recipe(self.card.encoder.name, self.card.preprocessing)
        return VolumeEncoder(recipe, self.compute, partial(self.card.encoder.load, self))

    @contextmanager
    def open_unseen(self, labels: Labels | StrPath) -> Iterator[Cohort]:
        """A table's slices, if the model can take them and has seen none of their patients."""
        card, labels = self.card, labels if isinstance(labels, Labels) else Labels(labels)
        step = ReadOptions((card.feature_step_um, 1, 1) if card.feature_step_um else None)
        labels = replace(
            labels, high_risk=labels.high_risk or card.high_risk, reading=merge_reading(labels.reading, step)
        )
        with open_cohort(labels, self.source, card.reading) as cohort:
            self.check_kind(cohort.sources[0].path, bool(cohort.biopsies))
            card.training.refuse_known(cohort.samples)
            for sample in cohort.samples:
                if sample.label not in card.classes:
                    sample.row.complain(f"the model knows the labels {', '.join(card.classes)}, not {sample.label}.")
            cohort.table.check()
            if not set(cohort.high_risk) <= set(card.high_risk):
                raise PathtoolError(f"{self.folder}: takes {card.high_risk} as high risk. Leave out --high-risk.")
            yield cohort

    def cautions(self, stack: Stack) -> list[str]:
        """What a result on this volume must say of it, and of the model."""
        notes: list[str | None] = [*self.card.cautions()]
        if isinstance(stack, PixelStack):
            notes = [*self.card.reading.cautions(stack.biopsy), stack.exposure_warning(), *notes]
        return list(filter(None, notes))

    def check_kind(self, path: Path, is_volume: bool) -> None:
        """Features of equal width from two pipelines are still not the same features."""
        if is_volume != (self.card.encoder is not None):
            given, trained = ("a volume", "features made elsewhere")[:: 1 if is_volume else -1]
            raise PathtoolError(f"{path}: is {given}, but {self.folder} takes {trained}. Train a model on this kind.")
