"""The laboratory system's export: a row for each slide that it has made or been asked for."""

import re
import time
from collections import defaultdict
from dataclasses import fields, replace

from ihcreq.orders.records import Identity, Objection, loose_key
from pathio import stamp
from pathtool.errors import PathtoolError, explain
from pathtool.site.settings import ExportSettings, Scope
from pathtool.tables.read import WORKBOOKS, Table, read_table
from pathtool.tables.row import YES_NO, Row

COLUMNS = ("slide", "patient", "case", "block", "level", "stain")
_LONGEST = 60
_MADE_A_NUMBER = re.compile(r"\d([.,]\d+)?[Ee]\+\d+|\d+\.0")
"""What a spreadsheet or a data frame leaves of an identifier: 1.23457E+11, or 4455667.0."""


class Held(PathtoolError):
    """A slide's identity is unknown or in doubt."""


def block_key(row: Row) -> tuple[str, str]:
    return loose_key(row.text("case")), loose_key(row.text("block"))


def _says(row: Row, column: str) -> bool:
    """A date or a name in a yes-or-no column means yes."""
    return bool(text := row.text(column)) and YES_NO.get(text.casefold(), True)


def is_he(stain: str, scope: Scope) -> bool:
    return loose_key(stain) in map(loose_key, scope.he_stains)


def asks_for_ihc(row: Row, scope: Scope) -> bool:
    stain = row.text("stain")
    unrelated = not stain or is_he(stain, scope) or loose_key(stain) in map(loose_key, scope.unrelated_stains)
    return not unrelated or _says(row, "ihc_requested")


class Export:
    """One whole reading of it."""

    def __init__(self, table: Table, scope: Scope) -> None:
        self._scope, self._name = scope, table.path.name
        self._slides: dict[str, list[Row]] = defaultdict(list)
        self._cases: dict[str, list[Row]] = defaultdict(list)
        for row in table.rows:
            self._slides[row.text("slide").casefold()].append(row)
            self._cases[loose_key(row.text("case"))].append(row)

    def identify(self, slide: str) -> Identity:
        """Or raise `Held`."""
        if not (rows := self._slides.get(slide.casefold())):
            raise Held(f"slide {slide} is not in {self._name}.")
        found = {Identity(*(row.text(field.name) for field in fields(Identity))) for row in rows}
        if len(found) > 1:
            raise Held(f"{self._name} has rows for slide {slide} that disagree.")
        identity = found.pop()
        for column, text in vars(identity).items():
            if not text and column in COLUMNS:
                raise Held(f"{self._name} gives slide {slide} no {column}.")
            mangled = column in ("patient", "case") and _MADE_A_NUMBER.fullmatch(text)
            if mangled or len(text) > _LONGEST or not text.isprintable():
                raise Held(f"{self._name} gives slide {slide} a {column} that is damaged or too long.")
        if len({row.text("patient") for row in self._cases[loose_key(identity.case)]} - {""}) > 1:
            raise Held(f"{self._name} gives case {identity.case} more than one patient.")
        return identity

    def out_of_scope(self, identity: Identity) -> str | None:
        if not is_he(identity.stain, self._scope):
            return f"its stain is {identity.stain}."
        for column, wanted in (self._scope.only or {}).items():
            for row in self._slides[identity.slide.casefold()]:
                if not row.text(column):
                    raise Held(f"{self._name} gives slide {identity.slide} no {column}.")
                if loose_key(row.text(column)) not in map(loose_key, wanted):
                    return f"its {column} is {row.text(column)}."
        return None

    def he_slides(self, identity: Identity) -> int:
        """How many its block has."""
        rows = (row for row in self._cases.get(identity.block_key[0], []) if block_key(row) == identity.block_key)
        return len({row.text("slide") for row in rows if is_he(row.text("stain"), self._scope)})

    def objection(self, identity: Identity) -> Objection | None:
        """Why this slide's block may not be stained now."""
        case, block = identity.block_key
        for row in self._cases.get(case, []):
            # An order that names no block may be for this one.
            if block_key(row)[1] in (block, "") and asks_for_ihc(row, self._scope):
                stain = "IHC" if is_he(row.text("stain"), self._scope) else row.text("stain") or "IHC"
                return Objection(f"{self._name} shows that {stain} is already ordered.", True)
            if block_key(row)[1] == block and _says(row, "reported"):
                return Objection(f"{self._name} shows that the case is already reported.", True)
        try:
            now = self.identify(identity.slide)
            if replace(now, family_name=identity.family_name, given_name=identity.given_name) != identity:
                return Objection(f"{self._name} has changed the identity of slide {identity.slide}.", True)
            return Objection(f"the slide is now out of scope: {why}", True) if (why := self.out_of_scope(now)) else None
        except Held as held:
            return Objection(str(held), False)


class ExportFile:
    def __init__(self, settings: ExportSettings, scope: Scope) -> None:
        self._settings, self._scope = settings, scope
        self._read: tuple[str, Export] | None = None

    def current(self) -> Export:
        """The export as it is now. Raises if it is missing, stale or half written: an older one is never used."""
        settings, file = self._settings, self._settings.file
        try:
            mark, age = stamp([file]), time.time() - file.stat().st_mtime
            if age > 60 * settings.max_age_minutes:
                raise PathtoolError(
                    f"{file}: is over {settings.max_age_minutes:g} minutes old, so it may lack a pathologist's order. "
                    "Export it again, or raise export.max_age_minutes."
                )
            if not self._read or self._read[0] != mark:
                time.sleep(min(max(settings.settle_seconds - age, 0), settings.settle_seconds))
                export = Export(self._table(), self._scope)
                if stamp([file]) != mark:
                    raise PathtoolError(f"{file}: is being written. Write it under another name, then rename it.")
                self._read = mark, export
        except OSError as error:
            raise PathtoolError(f"The export cannot be read. {explain(error)}") from error
        return self._read[1]

    def objection(self, identity: Identity) -> Objection | None:
        try:
            return self.current().objection(identity)
        except PathtoolError as error:
            return Objection(str(error), False)

    def _table(self) -> Table:
        file = self._settings.file
        table = read_table(file, [(*COLUMNS, *(self._scope.only or ()))])
        table.check()
        is_text = file.suffix.lower() not in WORKBOOKS
        if (
            is_text
            and self._settings.ends_with_newline
            and not file.read_bytes().rstrip(b"\0").endswith((b"\n", b"\r"))
        ):
            raise PathtoolError(
                f"{file}: its last line has no end, so it may be half written. "
                "If it is always written so, set export.ends_with_newline = false."
            )
        return table
