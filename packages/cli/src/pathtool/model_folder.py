"""A model's folder: `model.json`, and the files whose checksums it lists. Nothing in it is ever run."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from pathfeat import Encoder
from pathio import file_sha256
from pathtool.batch.results import VERSION
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.errors import PathtoolError, UsageError
from pathtool.files import write_json
from pathtool.tables.row import identifier_key

CARD_FILE = "model.json"
FORMAT_VERSION = 1
log = logging.getLogger(__name__)


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class EncoderRecord(Record):
    name: str
    weights_sha256: dict[str, str]
    precision: str
    files: dict[str, str]
    """Weights that came from a local file, and a calibrated int8 network, are kept in the model's folder."""

    @classmethod
    def keep(cls, encoder: Encoder, folder: Path) -> Self:
        saved = {net.spec.name: net.save(folder / f"encoder-{number}") for number, net in enumerate(encoder.networks)}
        files = {name: file.name for name, file in saved.items() if file}
        return cls(name=encoder.name, weights_sha256=encoder.weights_sha256, precision=encoder.precision, files=files)

    def load(self, folder: Path, compute: Compute, weights: Mapping[str, Path]) -> Encoder:
        """The very encoder that the model was trained on, or an error."""
        kept = {name: folder / Path(file).name for name, file in self.files.items()}
        precision = "int8" if (self.precision, compute.precision) == ("int8", "auto") else compute.precision
        if (precision == "int8") != (self.precision == "int8"):
            raise UsageError(
                f"{folder}: was trained on {self.precision} features, and {precision} ones differ from them. "
                f"Leave out --precision, or train with --precision {precision}."
            )
        files = kept if precision == "int8" else {**kept, **weights}
        encoder = replace(compute, precision=precision).load(Recipe(self.name, weights=files))
        if encoder.precision != self.precision:
            log.info("%s: was trained on %s features, and is given %s ones.", folder, self.precision, encoder.precision)
        if encoder.weights_sha256 != self.weights_sha256:
            raise PathtoolError(
                f"{folder}: was trained on other {self.name} weights than those found. "
                "Give the original ones with --weights, or train again."
            )
        return encoder


class TrainedOn(Record):
    """What both jobs record of training."""

    patients: int
    held_out_auc: float | None
    """By patient folds. None if a label is seen in only one patient."""
    held_out_auc_ci: tuple[float, float] | None
    patient_codes: list[str]
    input_fingerprints: list[str]

    def caution(self) -> str | None:
        """What every result must say if training could not show that the model works."""
        if self.held_out_auc_ci is None:
            return f"This model was trained on too few patients ({self.patients}) to be tested on others."
        low, high = self.held_out_auc_ci
        if low <= 0.5:
            return (
                f"This model is not shown to be better than chance: its held-out AUC is {self.held_out_auc:.2f} "
                f"({low:.2f} to {high:.2f}) on {self.patients} patients."
            )
        return None


class Card(Record):
    """What every `model.json` holds."""

    format_version: int = FORMAT_VERSION
    pathtool_version: str = VERSION
    job: str
    files_sha256: dict[str, str] = {}

    def write(self, folder: Path) -> None:
        """Write last, once the folder holds all else."""
        files = {file.name: file_sha256(file) for file in sorted(folder.iterdir())}
        write_json(folder / CARD_FILE, self.model_copy(update={"files_sha256": files}).model_dump(mode="json"))


AnyCard = TypeVar("AnyCard", bound=Card)


def read_card(folder: Path, kind: type[AnyCard]) -> tuple[AnyCard, str]:
    """The card of a whole, undamaged model, and the model's hash."""
    path, job = folder / CARD_FILE, kind.model_fields["job"].default
    if not path.is_file():
        raise PathtoolError(f"{folder}: is not a model (it has no {CARD_FILE}). Check the path, or train one.")
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise PathtoolError(f"{folder}: was trained by a newer version. Upgrade pathtool.")
        if stored["job"] != job:
            raise PathtoolError(f"{folder}: is a model for pathtool {stored['job']}. Give one for {job}.")
        card = kind.model_validate(stored)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise PathtoolError(f"{path}: is damaged ({error}). Copy or train the model again.") from error
    for name, expected in card.files_sha256.items():
        if not (folder / name).is_file() or file_sha256(folder / name) != expected:
            raise PathtoolError(f"{folder / name}: is missing or damaged. Copy or train the model again.")
    return card, file_sha256(path)


def patient_code(patient: str) -> str:
    """What a model keeps of a patient's identifier, so that a later test cohort can be checked against it."""
    return hashlib.sha256(identifier_key(patient).encode()).hexdigest()[:16]


class LoadedModel(Generic[AnyCard]):
    """What both jobs' models share."""

    def __init__(
        self, kind: type[AnyCard], folder: Path, compute: Compute | None, weights: Mapping[str, Path] | None
    ) -> None:
        self.folder, self.compute, self._weights = Path(folder), compute or Compute(), weights or {}
        self.card, self.sha256 = read_card(self.folder, kind)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads the model for itself, on its own device."""
        weights = {name: file.absolute() for name, file in self._weights.items()}
        return type(self), (self.folder.absolute(), self.compute, weights)
