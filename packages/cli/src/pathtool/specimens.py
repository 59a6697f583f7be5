"""Whose tissue an input is, as a table's row says."""

from collections.abc import Iterable
from typing import Protocol, Self

from pathio import InputId
from pathtool.records import Record
from pathtool.tables.row import Row

ISSUER_COLUMN = "patient_issuer"
"""Who numbered the patients. One number from two issuers is two people."""


class Specimen(Record):
    patient: str = ""
    case: str = ""
    block: str = ""
    site: str = ""
    patient_issuer: str = ""

    @property
    def person(self) -> str:
        """The patient, told from another issuer's of the same number."""
        return _person(self.patient, self.patient_issuer)

    @property
    def whose(self) -> dict[str, str]:
        """These fields alone, as a table's cells."""
        return {column: getattr(self, column) for column in Specimen.model_fields}

    @classmethod
    def in_row(cls, row: Row) -> Self:
        return cls(**{column: row.text(column) for column in Specimen.model_fields})


class Labelled(Protocol):
    """A slice or a slide of a training table."""

    @property
    def row(self) -> Row: ...
    @property
    def patient(self) -> str: ...
    @property
    def identity(self) -> InputId: ...


def patient_in(row: Row, with_issuer: bool = True) -> str:
    """The person, as folds and intervals must know them. CARP3D's tables call a patient a case."""
    return _person(row.text("patient") or row.text("case_id"), row.text(ISSUER_COLUMN) if with_issuer else "")


def _person(patient: str, issuer: str) -> str:
    return f"{patient} ({issuer.casefold()})" if patient and issuer else patient


def check_copies(samples: Iterable[Labelled]) -> None:
    """One image under two patients would be on both sides of a fold."""
    first: dict[str, Labelled] = {}
    for sample in samples:
        if (other := first.setdefault(sample.identity.content, sample)).patient != sample.patient:
            sample.row.complain(f"its image is a copy of row {other.row.number}'s, which is another patient's.")


def check_issuers(rows: Iterable[Row]) -> None:
    """A blank would make one person two."""
    rows = list(rows)
    if any(row.text(ISSUER_COLUMN) for row in rows):
        for row in rows:
            row.text(ISSUER_COLUMN, required=True)
