"""The ledger's account of every file that a scanner's folder has held."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict

from ihcreq.cases import Verdict
from ihcreq.orders.ledger import Ledger, storable
from ihcreq.orders.records import Identity, Mode, most_careful

ScanState = (
    Verdict
    | Literal["waiting", "held", "failed", "out_of_scope", "duplicate", "replaced", "vanished", "renamed", "moved"]
)
DECIDED = ("request", "no_request", "not_assessed")
ENDED = ("replaced", "vanished", "renamed", "moved")
"""These never change again. A `moved` scan turned out to be an earlier one in a new place, and is not shown."""
Location = tuple[str, str]
"""A scanner's name, and a path within its folder."""


class Sighting(Protocol):
    @property
    def signature(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def modified_at(self) -> float: ...


class Judgement(BaseModel):
    """What the model made of a file."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    decision: Verdict | None = None
    reason: str | None = None
    reason_code: str | None = None
    score: float | None = None
    threshold: float | None = None
    model_sha256: str | None = None
    pathtool_version: str | None = None
    warnings: tuple[str, ...] | None = None
    expected_rate: float | None = None
    unfamiliar_share: float | None = None
    blurred_share: float | None = None
    tissue_mm2: float | None = None
    result: str | None = None
    """The name of the result's folder."""
    caution: str | None = None
    """Why its order may not go by itself."""


class Facts(Judgement):
    """All that is known of a file."""

    barcodes: dict[str, str] | None = None
    """None until the file has been opened."""
    sha256: str | None = None
    slide: str | None = None
    """Which slide its name or barcode says that it is."""
    identity: Identity | None = None
    identity_source: str | None = None

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def unjudged(self) -> Self:
        """The result's folder is kept, to be written again."""
        return self.but(**dict(Judgement(result=self.result)))


@dataclass(frozen=True)
class Scan:
    """One version of one file."""

    id: int
    scanner: str
    path: str
    signature: str
    """Changes whenever the file does."""
    size: int
    mode: Mode
    """The site's, when the file arrived."""
    seen_at: float
    changed_at: float
    state: ScanState
    reason: str
    attempts: int
    facts: Facts
    modified_at: float
    gone: bool
    """These bytes are no longer at this path."""
    placed: bool
    """Its state follows from the latest export and settings."""

    @property
    def location(self) -> Location:
        return self.scanner, self.path

    @property
    def is_evidence(self) -> bool:
        return self.facts.decision == "request" and self.state in ("request", "held")


@dataclass(frozen=True)
class Intake:
    ledger: Ledger

    def scans(self) -> list[Scan]:
        return self._where("state != 'moved'")

    def scan(self, scan_id: int) -> Scan:
        return self._where("id = ?", scan_id)[0]

    def counts(self) -> dict[str, int]:
        rows = self.ledger.run("SELECT state, count(*) FROM slides WHERE state != 'moved' GROUP BY state")
        return {row[0]: row[1] for row in rows}

    def in_state(self, state: ScanState) -> list[Scan]:
        return self._where("state = ?", state)

    def to_examine(self, most_attempts: int) -> list[Scan]:
        return self._where("(state = 'waiting' OR state = 'failed' AND attempts < ?) AND NOT gone", most_attempts)

    def unplaced(self, most: int) -> list[Scan]:
        return self._where("placed = 0", most=most)

    def of_slide(self, slide: str) -> list[Scan]:
        return self._where("slide_key = ? AND state != 'moved'", slide.casefold())

    def of_case(self, case_key: str) -> list[Scan]:
        return self._where("case_key = ? AND state != 'moved'", case_key)

    def judged_twins(self, scan: Scan) -> list[Scan]:
        """The other scans of these very bytes that have been judged."""
        return self._where("sha256 = ? AND judged = 1 AND id != ?", scan.facts.sha256, scan.id)

    def may_have_a_twin(self, scan: Scan) -> bool:
        return bool(self.ledger.run("SELECT 1 FROM slides WHERE size = ? AND judged = 1 LIMIT 1", scan.size))

    def rival(self, scan: Scan) -> Scan | None:
        """A file of the same bytes that is there under another slide's name."""
        named = "sha256 = ? AND NOT gone AND slide_key NOT IN ('', ?)"
        return next(iter(self._where(named, scan.facts.sha256, (scan.facts.slide or "").casefold(), most=1)), None)

    def unread_of_size(self, size: int) -> Scan | None:
        """The earliest."""
        return next(iter(self._where("+size = ? AND state = 'waiting' AND +sha256 IS NULL", size, most=1)), None)

    def latest_judged(self, scanner: str, most: int) -> list[Scan]:
        query = "SELECT * FROM slides WHERE scanner = ? AND judged = 1 ORDER BY id DESC LIMIT ?"
        return list(map(_scan, self.ledger.run(query, scanner, most)))

    def knows(self, scanner: str) -> bool:
        return bool(self.ledger.run("SELECT 1 FROM slides WHERE gone = 0 AND scanner = ? LIMIT 1", scanner))

    def see(self, files: Mapping[Location, Sighting], out_of_sight: Callable[[Location], bool], mode: Mode) -> None:
        """Note what has come, changed and gone. `files` is all there is, but for what is `out_of_sight`."""
        with self.ledger.transaction():
            new, left = dict(files), []
            for number, scanner, path, signature in self.ledger.run(
                "SELECT id, scanner, path, signature FROM slides WHERE gone = 0"
            ):
                file = files.get(at := (scanner, path))
                if file and file.signature == signature:
                    new.pop(at, None)
                elif file or not out_of_sight(at):
                    left.append(self.scan(number))
            # A file keeps its signature when its folder or its scanner is renamed.
            elsewhere = {file.signature: at for at, file in new.items()}
            moves = [(scan, elsewhere.pop(scan.signature, None)) for scan in left]
            for scan, to in moves:
                if to:
                    self._relocate(scan, to, new.pop(to).signature)
            for scan in (scan for scan, to in moves if not to):
                self._leave(scan, new, files)
            for at, file in new.items():
                self._arrive(at, file, mode)
            # Format 1 did not keep a file's date.
            for scan in self._where("modified_at IS NULL AND +gone = 0"):
                if file := files.get(scan.location):
                    self._change(scan, modified_at=file.modified_at)

    def attempt(self, scan: Scan) -> None:
        """Counted beforehand, so that a file which kills the process is not tried for ever."""
        self._change(scan, attempts=scan.attempts + 1)

    def excuse(self, scan: Scan) -> None:
        """The attempt was cut short through no fault of the file."""
        self.ledger.run("UPDATE slides SET attempts = max(attempts - 1, 0) WHERE id = ?", scan.id)

    def is_current(self, scan: Scan) -> bool:
        now = self.scan(scan.id)
        return (now.location, now.signature, now.state, now.gone) == (scan.location, scan.signature, scan.state, False)

    def save(self, scan: Scan, state: ScanState, reason: str, facts: Facts, placed: bool = True) -> None:
        """Within the transaction in which `scan` was read. Whatever rests on it is marked to be derived again."""
        case_key = facts.identity.block_key[0] if facts.identity else ""
        self._change(scan, placed=placed, slide_key=(facts.slide or "").casefold(), case_key=case_key)
        if (state, reason := storable(reason), facts) == (scan.state, scan.reason, scan.facts):
            return
        self._change(
            scan,
            state=state,
            reason=reason,
            facts=json.dumps(known := facts.model_dump(exclude_none=True)),
            sha256=facts.sha256,
            judged=facts.decision is not None,
            attempts=scan.attempts if state in ("waiting", "failed") else 0,
        )
        self._unsettle(scan)
        self._unsettle(replace(scan, facts=facts))
        if scan.state == "waiting" and not scan.facts.sha256:
            # It might have been one of these, renamed.
            alike = (
                "size = ? AND gone = 1 AND +judged AND +case_key IN (SELECT case_key FROM cases WHERE digest NOT NULL)"
            )
            self.ledger.run(f"INSERT OR IGNORE INTO unsettled SELECT case_key FROM slides WHERE {alike}", scan.size)
        if (state, reason) != (scan.state, scan.reason):
            self.ledger.record(state, scan.id, **known | {"reason": reason})

    def inherit_mode(self, scan: Scan) -> None:
        """The same bytes under a new name are no newer."""
        modes = self.ledger.run("SELECT DISTINCT mode FROM slides WHERE sha256 = ?", scan.facts.sha256)
        self._change(scan, mode=most_careful(scan.mode, *(row[0] for row in modes)))

    def take_over(self, earlier: Scan, scan: Scan) -> None:
        """`scan` is the file of `earlier`: moved, touched or restored."""
        self._change(scan, state="moved", reason=f"it is {earlier.path}.", gone=True, placed=True)
        self._relocate(earlier, scan.location, scan.signature)

    def try_again(self, scan: Scan) -> None:
        self.save(scan, "waiting", "it is to be tried again.", scan.facts.unjudged(), placed=False)
        self._change(scan, attempts=0)

    def unplace(self, slides: Iterable[str]) -> None:
        for slide in slides:
            self.ledger.run("UPDATE slides SET placed = 0 WHERE slide_key = ?", slide.casefold())

    def unplace_all(self) -> None:
        """The way in which files are identified has changed, so the barcodes of held ones are read again."""
        self.ledger.run("UPDATE slides SET placed = 0")
        unjudged = "state = 'held' AND json_extract(facts, '$.decision') IS NULL"
        self.ledger.run(f"UPDATE slides SET facts = json_remove(facts, '$.barcodes') WHERE {unjudged}")

    def _relocate(self, scan: Scan, to: Location, signature: str) -> None:
        self._change(scan, scanner=to[0], path=to[1], signature=signature, gone=False, placed=False)
        self.ledger.record("moved", scan.id, scanner=to[0], path=to[1])
        self._unsettle(scan)

    def _leave(self, scan: Scan, new: dict[Location, Sighting], files: Mapping[Location, Sighting]) -> None:
        if scan.state == "waiting" and not scan.facts.sha256 and (file := new.pop(scan.location, None)):
            growing = {"signature": file.signature, "size": file.size, "modified_at": file.modified_at}
            self._change(scan, **growing, changed_at=time.time(), attempts=0, facts="{}", placed=False)
            return
        self._change(scan, gone=True)
        self._unsettle(scan)
        if scan.facts.decision:
            self.ledger.record("gone", scan.id)
        elif scan.location in files and scan.state in ("waiting", "held", "failed"):
            self.save(scan, "replaced", f"the file changed. It was {scan.state}: {scan.reason}", scan.facts)
        elif scan.state in ("waiting", "held"):
            self.save(scan, "vanished", "it left the folder before it was judged.", scan.facts)

    def _arrive(self, at: Location, file: Sighting, mode: Mode) -> None:
        # Touching or renaming a file that has waited since shadow mode does not make it new.
        unjudged = "SELECT DISTINCT mode FROM slides WHERE size = ? AND gone = 1 AND +sha256 IS NULL AND"
        earlier = self.ledger.run(
            f"{unjudged} modified_at = ? UNION {unjudged} modified_at IS NULL "
            "UNION SELECT mode FROM slides WHERE path = ? AND +size = ? AND +state NOT IN (?, ?, ?)",
            *(file.size, file.modified_at, file.size, at[1], file.size, *DECIDED),
        )
        mode, now = most_careful(mode, *(row[0] for row in earlier)), time.time()
        self.ledger.run(
            "INSERT INTO slides (scanner, path, signature, size, modified_at, mode, seen_at, changed_at) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(*at, file.signature, file.size, file.modified_at, mode, now, now),
        )
        number = self.ledger.run("SELECT last_insert_rowid()")[0][0]
        self.ledger.record("seen", number, scanner=at[0], path=at[1], mode=mode)

    def _unsettle(self, scan: Scan) -> None:
        """A judged scan decides what its twins are, and any scan may put its judged twins' orders in doubt."""
        for each in (scan, *self.judged_twins(scan)):
            if each.facts.identity:
                self.ledger.unsettle(each.facts.identity.block_key[0])
        if scan.facts.decision:
            self.ledger.run("UPDATE slides SET placed = 0 WHERE sha256 = ? AND judged = 0", scan.facts.sha256)

    def _change(self, scan: Scan, **columns: object) -> None:
        settings = ", ".join(f"{column} = ?" for column in columns)
        self.ledger.run(f"UPDATE slides SET {settings} WHERE id = ?", *columns.values(), scan.id)

    def _where(self, condition: str, *values: object, most: int = -1) -> list[Scan]:
        query = f"SELECT * FROM slides WHERE {condition} ORDER BY id LIMIT ?"
        return list(map(_scan, self.ledger.run(query, *values, most)))


def _scan(row: sqlite3.Row) -> Scan:
    facts = Facts.model_validate(json.loads(row["facts"]))
    read = {
        "facts": facts,
        "modified_at": row["modified_at"] or row["seen_at"],
        "gone": bool(row["gone"]),
        "placed": bool(row["placed"]),
    }
    return Scan(**{name: row[name] for name in Scan.__dataclass_fields__} | read)
