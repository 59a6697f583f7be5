"""The last that the laboratory's export said of each case. It is kept, since a closed case leaves the export."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from ihcreq.orders.intake import Intake
from ihcreq.orders.ledger import Ledger


class ListedBlock(BaseModel):
    model_config = ConfigDict(frozen=True)

    block: str
    he_slides: tuple[str, ...]
    """Those that the model is for."""
    ihc: bool | None
    """Whether IHC is ordered. None if the export leaves that in doubt."""
    reported: bool


class ListedCase(BaseModel):
    model_config = ConfigDict(frozen=True)

    case: str
    patient: str
    slides: tuple[str, ...]
    blocks: dict[str, ListedBlock]
    """By loose key."""
    listed: bool = True
    """It is still in the export."""


@dataclass(frozen=True)
class Listings:
    ledger: Ledger

    def case(self, key: str) -> ListedCase | None:
        return self._where("case_key = ?", key).get(key)

    def cases(self) -> dict[str, ListedCase]:
        return self._where("1")

    def listed(self) -> dict[str, ListedCase]:
        return self._where("digest IS NOT NULL")

    def update(self, digests: Mapping[str, str], describe: Callable[[str], ListedCase]) -> None:
        """Take in a whole export, a digest for each case. Only what rests on a changed case is derived again."""
        with self.ledger.transaction():
            rows = self.ledger.run("SELECT case_key, digest FROM cases WHERE digest IS NOT NULL")
            known = {row["case_key"]: row["digest"] for row in rows}
            for key in {*digests, *known}:
                if digests.get(key) != known.get(key):
                    old = self.case(key)
                    new = describe(key) if key in digests else old
                    assert new
                    self.ledger.run("REPLACE INTO cases VALUES (?, ?, ?)", key, digests.get(key), new.model_dump_json())
                    Intake(self.ledger).unplace({*new.slides, *(old.slides if old else ())})
                    self.ledger.unsettle(key)

    def _where(self, condition: str, *values: object) -> dict[str, ListedCase]:
        rows = self.ledger.run(f"SELECT * FROM cases WHERE {condition}", *values)
        return {
            key: ListedCase.model_validate_json(listing).model_copy(update={"listed": digest is not None})
            for key, digest, listing in rows
        }
