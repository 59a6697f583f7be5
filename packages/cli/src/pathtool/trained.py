"""What both jobs' models share: the encoder that they were trained on, and whom they were trained on."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from mil3d.metrics import Estimate
from pathfeat import Encoder, EncoderChoice
from pathio import InputId, Tiling
from pathtool.encoding.recipe import PREPROCESSING_VERSION, Compute, SlideRecipe
from pathtool.encoding.segmenters import SEGMENTER_FILE
from pathtool.errors import PathtoolError, UsageError
from pathtool.evaluation.adaptation import Adaptation
from pathtool.files import StrPath, check_replaceable, whole_folder
from pathtool.model_folder import CARD_FILE, Card, read_card
from pathtool.records import Interval, Json, Record
from pathtool.specimens import ISSUER_COLUMN, Labelled, patient_in
from pathtool.tables.row import identifier_key
from pathtool.version import VERSION

log = logging.getLogger(__name__)


class EncoderRecord(Record):
    name: str
    weights_sha256: dict[str, str]
    precision: str
    files: dict[str, str]
    """Weights that came from a local file, and a calibrated int8 network, are kept in the model's folder."""
    specs: dict[str, Json] | None = None
    """Each network's input, statistics and pooling. Version 1 of the card has neither this nor the next."""
    preprocessing_version: int = 2

    @classmethod
    def keep(cls, encoder: Encoder, folder: Path) -> Self:
        saved = {net.spec.name: net.save(folder / f"encoder-{number}") for number, net in enumerate(encoder.networks)}
        return cls(
            name=encoder.name,
            weights_sha256=encoder.weights_sha256,
            precision=encoder.precision,
            files={name: file.name for name, file in saved.items() if file},
            specs=encoder.specs,
            preprocessing_version=PREPROCESSING_VERSION,
        )

    def load(self, model: "LoadedModel[Any]", tiling: Tiling | None = None) -> Encoder:
        """The very encoder that the model was trained on, or an error."""
        folder, compute = model.folder, model.compute
        if self.preprocessing_version != PREPROCESSING_VERSION:
            raise PathtoolError(
                f"{folder}: was trained on patches that this version cuts otherwise. "
                "Use the version of pathtool that trained it, or train again."
            )
        kept = {name: folder / Path(file).name for name, file in self.files.items()}
        precision = "int8" if (self.precision, compute.precision) == ("int8", "auto") else compute.precision
        if (precision == "int8") != (self.precision == "int8"):
            raise UsageError(
                f"{folder}: was trained on {self.precision} features, and {precision} ones differ from them. "
                f"Leave out --precision, or train with --precision {precision}."
            )
        files = kept if precision == "int8" else {**kept, **model.weights}
        recipe = SlideRecipe(model.given_encoder or self.name, tiling or Tiling(), weights=files)
        encoder = replace(compute, precision=precision).load(recipe)
        if encoder.precision != self.precision:
            log.info("%s: was trained on %s features, and is given %s ones.", folder, self.precision, encoder.precision)
        if encoder.weights_sha256 != self.weights_sha256:
            raise PathtoolError(
                f"{folder}: was trained on other {self.name} weights than those found. "
                "Give the original ones with --weights, or train again."
            )
        if self.specs not in (None, encoder.specs):
            raise PathtoolError(
                f"{folder}: was trained with {self.name} set up otherwise (its input size, statistics or pooling). "
                "Give the encoder as it was, or train again."
            )
        return encoder


class TrainedOn(Record):
    patients: int
    held_out_auc: float | None
    """By patient folds. None if a label is seen in only one patient."""
    held_out_auc_ci: Interval | None
    patient_codes: list[str]
    input_fingerprints: list[str]

    @classmethod
    def of(cls, samples: Iterable[Labelled], held_out: Estimate | None, **more: object) -> Self:
        samples = list(samples)
        # With and without its issuer, so that a table which names none is checked against everyone.
        names = {name for s in samples for name in (s.patient, patient_in(s.row, with_issuer=False))}
        return cls(
            patients=len({sample.patient for sample in samples}),
            held_out_auc=held_out and held_out.value,
            held_out_auc_ci=held_out and (held_out.low, held_out.high),
            patient_codes=sorted(map(_code, names)),
            input_fingerprints=sorted({sample.identity.content for sample in samples}),
            **more,
        )

    def after(self, earlier: "TrainedOn") -> Self:
        """An adapted model has learned from the first site's patients too."""
        names = ("patient_codes", "input_fingerprints")
        return self.but(**{name: sorted({*getattr(self, name), *getattr(earlier, name)}) for name in names})

    def refuse_known(self, samples: Iterable[Labelled]) -> None:
        """Complain of each row that could not test the model."""
        codes = set(self.patient_codes)
        for sample in samples:
            if self._saw(sample.identity):
                sample.row.complain("the model was trained on this very image, or a copy of it. Leave the row out.")
            elif _code(sample.patient) in codes:
                sample.row.complain(
                    f"the model was trained on this patient ({sample.patient}). Leave the row out; or, if these are "
                    f"other people with the same numbers, name who numbered them in a {ISSUER_COLUMN} column."
                )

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

    def _saw(self, identity: InputId) -> bool:
        return any(map(identity.matches, self.input_fingerprints))


def _code(patient: str) -> str:
    """What a model keeps of a patient's identifier, so that a later test cohort can be checked against it."""
    return hashlib.sha256(identifier_key(patient).encode()).hexdigest()[:16]


class TrainedCard(Card):
    encoder: EncoderRecord | None
    training: TrainedOn
    adaptation: Adaptation | None = None

    def cautions(self) -> list[str]:
        """What whoever makes or runs the model must be told."""
        return list(filter(None, [self.training.caution(), self.adaptation.caution() if self.adaptation else None]))


AnyCard = TypeVar("AnyCard", bound=TrainedCard)


class LoadedModel(Generic[AnyCard]):
    card_type: type[AnyCard]

    def __init__(
        self,
        folder: StrPath,
        compute: Compute | None = None,
        weights: Mapping[str, StrPath] | None = None,
        encoder: EncoderChoice | None = None,
    ) -> None:
        """`weights` stands in for a hub that is out of reach. A folder keeps no code, so a module is given again."""
        self.folder, self.compute, self.given_encoder = Path(folder), compute or Compute(), encoder
        self.weights = {name: Path(file).absolute() for name, file in (weights or {}).items()}
        self.card, self.sha256 = read_card(self.folder, self.card_type)

    def check_successor(self, out: Path, overwrite: bool) -> None:
        if out.resolve() == self.folder.resolve():
            raise UsageError(f"{out}: is the old model, which results and orders name by its hash. Give another --out.")
        check_replaceable(out, CARD_FILE, overwrite)

    def succeed(self, out: Path, card: AnyCard, save: Callable[[Path], object]) -> Self:
        """Write a model that finds tissue and encodes it as this one does."""
        with whole_folder(out) as folder:
            for name in {*(card.encoder.files.values() if card.encoder else ()), SEGMENTER_FILE} & {*card.files_sha256}:
                shutil.copyfile(self.folder / name, folder / name)
            save(folder)
            card.but(pathtool_version=VERSION).write_in(folder)
        return type(self)(out, self.compute, self.weights, self.given_encoder)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads the model for itself, on its own device."""
        return type(self), (self.folder.absolute(), self.compute, self.weights, self.given_encoder)
