"""The laboratory system's export: a row for each slide that it has made or been asked for."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from ihcreq import loose_key
from ihcreq.orders import Identity, ListedBlock, ListedCase, Objection, storable
from pathtool.errors import PathtoolError
from pathtool.site.cells import is_damaged, level_in, name_in, says, stain_in
from pathtool.site.settings import Site
from pathtool.site.stains import Stains
from pathtool.tables.read import Table
from pathtool.tables.row import Row

COLUMNS = ("slide", "patient", "case", "block", "level", "stain")
_OPTIONAL = ("ihc_requested", "reported", "family_name", "given_name")
_PROBLEMS_SHOWN = 20


class Held(PathtoolError):
    """A slide's identity is unknown or in doubt."""


class NotListed(Held):
    pass


class Export:
    """One whole reading of it. A bad row holds the cases that it may belong to, and no other."""

    def __init__(self, table: Table, site: Site, digest: str = "", unsure_of_last_row: bool = False) -> None:
        self.digest, self.columns = digest, table.columns
        self._name, self._only, self._stains = table.path.name, site.scope.only or {}, Stains(site)
        self._slides: dict[str, list[Row]] = defaultdict(list)
        self._cases: dict[str, list[Row]] = defaultdict(list)
        self._held: dict[str, str] = {}
        self._by_name: dict[str, set[str]] = defaultdict(set)
        rows = [row for row in table.rows if not _is_a_remark(row)]
        for row in (*rows, *table.broken):
            self._slides[row.text("slide").casefold()].append(row)
            self._cases[loose_key(row.text("case"))].append(row)
        self._slides.pop("", None)
        faults = dict(table.problems)
        bad = [(row, faults[row.number]) for row in table.broken]
        bad += [(row, fault) for row in rows if (fault := self._fault(row))]
        for row, fault in bad:
            for case in self._owners(row, shifted=row.number in faults):
                self._held.setdefault(case, f"{self._name} has a row of this case that {fault}")
        if unsure_of_last_row and rows:
            last = loose_key(rows[-1].text("case"))
            self._held.setdefault(last, f"{self._name} ends in a row of this case that may be half written.")
        self.problems = [storable(f"{table.path}: row {row.number} {fault} Its case is held.") for row, fault in bad]
        if len(bad) > _PROBLEMS_SHOWN:
            self.problems[_PROBLEMS_SHOWN:] = [f"{table.path}: has {len(bad) - _PROBLEMS_SHOWN} more bad rows."]

    def identify(self, slide: str) -> Identity:
        """Or raise `Held`. A slide that carries several levels may have a row for each."""
        if not (rows := self._slides.get(slide.casefold())):
            raise NotListed(f"slide {slide} is not in {self._name}.")
        first, case = rows[0], loose_key(rows[0].text("case"))
        if case in self._held:
            raise Held(self._held[case])
        said = {(*map(row.text, ("patient", "case", "block")), self._stains.kind(stain_in(row))) for row in rows}
        if len(said) > 1:
            raise Held(f"{self._name} has rows for slide {slide} that disagree.")
        levels = sorted({level_in(row) for row in rows} - {""}, key=lambda level: (len(level), level))
        cells = {column: first.text(column) for column in COLUMNS} | {"level": ", ".join(levels)}
        needed = COLUMNS if self._stains.kind(cells["stain"]) == "he" else ("patient", "case", "block", "stain")
        if missing := next((column for column in needed if not cells[column]), None):
            raise Held(f"{self._name} gives slide {slide} no {missing}.")
        if any(map(is_damaged, levels)):
            raise Held(f"{self._name} gives slide {slide} a level that is damaged or too long.")
        if len({row.text("patient") for row in self._cases[case]} - {""}) > 1:
            raise Held(f"{self._name} gives case {cells['case']} more than one patient.")
        return Identity(**cells, family_name=name_in(first, "family_name"), given_name=name_in(first, "given_name"))

    def out_of_scope(self, slide: str) -> str | None:
        """Raises `Held` if the export leaves it open."""
        rows = self._slides[slide.casefold()]
        stain = stain_in(rows[0])
        if (kind := self._stains.kind(stain)) in ("ihc", "unrelated"):
            return f"its stain is {stain}."
        for column, wanted in self._only.items():
            for row in rows:
                if not row.text(column):
                    raise Held(f"{self._name} gives slide {slide} no {column}.")
                if loose_key(row.text(column)) not in map(loose_key, wanted):
                    return f"its {column} is {row.text(column)}."
        if kind == "unknown":
            raise Held(self._unplaced(stain))
        return None

    def objection(self, identity: Identity) -> Objection | None:
        """Why this slide's block may not be stained now."""
        held = None
        try:
            now = self.identify(identity.slide)
            if (now.patient, now.block_key) != (identity.patient, identity.block_key):
                names = f"patient {now.patient}, case {now.case}, block {now.block}"
                return Objection(f"{self._name} now gives slide {identity.slide} to {names}.", True)
            if why := self.out_of_scope(identity.slide):
                return Objection(f"slide {identity.slide} is now out of scope: {why}", True)
        except Held as error:
            held = Objection(str(error), False, lapses=isinstance(error, NotListed))
        case, block = identity.block_key
        found = [] if case in self._held else [*self._stains_of(case, block), *self._reports_of(case, block)]
        doubts = " ".join(sorted({objection.reason for objection in found}))
        ruled_out = next((objection for objection in found if objection.final), None)
        return ruled_out or held or (Objection(doubts, False, for_a_person=True) if doubts else None)

    def check_zeros(self, before: Callable[[], Mapping[str, ListedCase]]) -> None:
        """A spreadsheet drops every patient's leading zeros, and only the cases that were listed `before` show it."""
        now = {case: row.text("patient") for case, rows in self._cases.items() for row in rows if row.text("patient")}
        if not any(patient.startswith("0") for patient in now.values()) and any(map(str.isdecimal, now.values())):
            for case, old in before().items():
                if old.patient.startswith("0") and old.patient.lstrip("0") == now.get(case):
                    raise PathtoolError(
                        f"{self._name}: its patients have lost their leading zeros: case {old.case} had {old.patient}, "
                        f"and now has {now[case]}. Export it as plain text, without a spreadsheet in between."
                    )

    def digests(self, settings: str) -> dict[str, str]:
        """For each case, one that changes with all that its slides and orders are derived from."""
        columns = (*COLUMNS, *_OPTIONAL, *self._only)
        return {
            case: hashlib.sha256(
                ascii([settings, self._held.get(case), *([*map(row.cells.get, columns)] for row in rows)]).encode()
            ).hexdigest()[:32]
            for case, rows in self._cases.items()
        }

    def listings(self) -> dict[str, ListedCase]:
        return {case: self.listing(case) for case in self._cases}

    def listing(self, case: str) -> ListedCase:
        rows, blocks = self._cases[case], {}
        for block, name in {loose_key(row.text("block")): row.text("block") for row in rows}.items():
            own = (row for row in rows if loose_key(row.text("block")) == block)
            stains = [objection.final for objection in self._stains_of(case, block)]
            blocks[block] = ListedBlock(
                block=storable(name),
                he_slides=tuple(
                    dict.fromkeys(storable(row.text("slide")) for row in own if self._is_for_the_model(row))
                ),
                ihc=None if case in self._held or (stains and not any(stains)) else any(stains),
                reported=any(objection.final for objection in self._reports_of(case, block)),
            )
        return ListedCase(
            case=storable(rows[0].text("case")),
            patient=storable(next(filter(None, (row.text("patient") for row in rows)), "")),
            slides=tuple(dict.fromkeys(storable(row.text("slide")) for row in rows if row.text("slide"))),
            blocks=blocks,
        )

    def _is_for_the_model(self, row: Row) -> bool:
        wanted = all(
            loose_key(row.text(column)) in ("", *map(loose_key, values)) for column, values in self._only.items()
        )
        return bool(row.text("slide")) and wanted and self._stains.kind(stain_in(row)) == "he"

    def _rows_of(self, case: str, block: str) -> list[Row]:
        """A row that names no block may be for this one."""
        return [row for row in self._cases.get(case, ()) if loose_key(row.text("block")) in (block, "")]

    def _stains_of(self, case: str, block: str) -> Iterator[Objection]:
        for row in self._rows_of(case, block):
            kind, requested = self._stains.kind(stain := stain_in(row)), says(row, "ihc_requested")
            if kind == "ihc" or requested:
                yield Objection(
                    f"{self._name} shows that {stain if kind == 'ihc' else 'IHC'} is already ordered.", True
                )
            elif kind == "unknown":
                yield Objection(self._unplaced(stain), False)
            elif requested is None:
                yield self._unclear(row, "ihc_requested")

    def _reports_of(self, case: str, block: str) -> Iterator[Objection]:
        """A case is reported as a whole, so its other rows speak for a block whose own are blank."""
        rows = [row for row in self._rows_of(case, block) if row.text("reported")] or self._cases.get(case, [])
        for row in rows:
            if reported := says(row, "reported"):
                yield Objection(f"{self._name} shows that the case is already reported.", True)
            elif reported is None:
                yield self._unclear(row, "reported")

    def _unclear(self, row: Row, column: str) -> Objection:
        return Objection(
            f'{self._name} has "{row.text(column)}" under {column}, which is not yes, no or a date.', False
        )

    def _unplaced(self, stain: str) -> str:
        return (
            f"{self._name} gives its block the stain {stain}, which may be IHC. "
            "List it in scope.ihc_stains, scope.unrelated_stains or scope.he_stains."
        )

    def _fault(self, row: Row) -> str | None:
        for column in ("patient", "case", "block", "slide"):
            if is_damaged(text := row.text(column)):
                return f"has a {column} that is damaged or too long ({text[:20]}). Export it as plain text."
        if "stain" in self.columns and "stain" not in row.cells:
            return "has fewer cells than the header."
        if not loose_key(row.text("case")) and self._stains.kind(stain_in(row)) in ("ihc", "unknown"):
            return "has a stain and no case."
        return None

    def _owners(self, row: Row, shifted: bool) -> set[str]:
        """Its own case; and if its cells may have slipped or its case is lost, any that it shares a name with."""
        case = loose_key(row.text("case"))
        if case and not shifted and not is_damaged(row.text("case")):
            return {case}
        if not self._by_name:
            for key, rows in self._cases.items():
                for name in {key, *(loose_key(other.text("patient")) for other in rows)} - {""}:
                    self._by_name[name].add(key)
        # A slide's name often begins with its case's.
        parts = loose_key(row.text("slide")).split(".")
        starts = {".".join(parts[:length]) for length in range(2, len(parts))} & self._cases.keys()
        # Short cells are levels and counts, which could pass for the number of anybody's case.
        cells = [
            row.text("patient"),
            *(cell for cell in row.cells.values() if shifted and not re.fullmatch(r"\d?\d", cell)),
        ]
        return {case, *starts, *(key for cell in cells for key in self._by_name.get(loose_key(cell), ()))}


def _is_a_remark(row: Row) -> bool:
    """A database's client draws a line under the header, and counts the rows below them."""
    return len(row.cells) == 1 or not any(map(loose_key, row.cells.values()))
