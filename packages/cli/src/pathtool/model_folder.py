"""A model's folder: `model.json`, and the files whose checksums it lists. Nothing in it is ever run."""

from pathlib import Path
from typing import TypeVar

from pathio import file_sha256
from pathtool.errors import PathtoolError
from pathtool.records import Json, Stored, read_stored

CARD_FILE = "model.json"
_REMEDY = "Copy or train the model again."


class Card(Stored):
    """What every `model.json` holds."""

    job: str
    files_sha256: dict[str, str] = {}  # noqa: RUF012

    @classmethod
    def from_version_1(cls, stored: Json) -> Json:
        return stored

    def write_in(self, folder: Path) -> None:
        """Write last, once the folder holds all else."""
        files = {file.name: file_sha256(file) for file in sorted(folder.iterdir())}
        self.but(files_sha256=files).write(folder / CARD_FILE)


AnyCard = TypeVar("AnyCard", bound=Card)


def job_of(folder: Path) -> str:
    if not (folder / CARD_FILE).is_file():
        raise PathtoolError(f"{folder}: is not a model (it has no {CARD_FILE}). Check the path, or train one.")
    return read_stored(folder / CARD_FILE, lambda stored: str(stored["job"]), _REMEDY)


def read_card(folder: Path, kind: type[AnyCard]) -> tuple[AnyCard, str]:
    """The card of a whole, undamaged model, and the model's hash."""
    if (found := job_of(folder)) != (job := kind.model_fields["job"].default):
        raise PathtoolError(f"{folder}: is a model for pathtool {found}. Give one for {job}.")

    def check(stored: Json) -> AnyCard:
        if stored["format_version"] == 1:
            stored = kind.from_version_1(stored) | {"format_version": 2}
        return kind.model_validate(stored)

    card = read_stored(folder / CARD_FILE, check, _REMEDY)
    for name, expected in card.files_sha256.items():
        if not (folder / name).is_file() or file_sha256(folder / name) != expected:
            raise PathtoolError(f"{folder / name}: is missing or damaged. {_REMEDY}")
    return card, file_sha256(folder / CARD_FILE)
