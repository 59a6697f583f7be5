"""Shadow mode against the pathologists, by block. Once orders go out, theirs are no longer independent of ours."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ihcreq import Rate
from ihcreq.orders import ListedCase, Scan
from pathtool.records import Record
from pathtool.site.weeks import NOT_FOR_THE_MODEL, rate_of

BlockKey = tuple[str, str]


class Missed(Record):
    case: str
    block: str
    slides: dict[str, str]
    """The state of each of its files."""


class Comparison(Record):
    table: str
    blocks: int
    needed: int
    not_needed: int
    open_blocks: int
    blocks_not_in_table: int
    needed_not_scanned: int
    slides_without_identity: int
    sensitivity: Rate | None
    false_positive_rate: Rate | None
    missed: list[Missed]


@dataclass(frozen=True)
class Block:
    patient: str
    case: str
    block: str
    scans: list[Scan]
    ihc: bool | None
    """Whether a pathologist has ordered it, if that is known."""
    closed: bool

    @property
    def called(self) -> bool:
        return any(scan.facts.decision == "request" for scan in self.scans)


class Shadow:
    def __init__(self, scans: Sequence[Scan], listed: Mapping[str, ListedCase], read: Mapping[str, ListedCase]) -> None:
        """`listed` is what the export has said of each case, and `read` what the pathologists made of it."""
        places = {
            slide.casefold(): ((case_key, key), (case.patient, case.case, block.block))
            for case_key, case in listed.items()
            for key, block in case.blocks.items()
            for slide in block.he_slides
        }
        groups: dict[BlockKey, list[Scan]] = defaultdict(list)
        names, self._nameless, elsewhere = {}, 0, set()
        for scan in (scan for scan in scans if scan.state not in NOT_FOR_THE_MODEL):
            # A file that could not even be opened is known by its name.
            who, place = scan.facts.identity, places.get((scan.facts.slide or "").casefold())
            case = listed.get(who.block_key[0]) if who else None
            if who and (scan.facts.decision or not case or who.slide not in case.slides):
                place = who.block_key, (who.patient, who.case, who.block)
            if scan.mode != "shadow" or scan.state == "waiting":
                elsewhere.add(place and place[0])
            elif place:
                groups[place[0]].append(scan)
                names[place[0]] = place[1]
            else:
                self._nameless += not who
        self.blocks = [Block(*names[key], group, *_reading(read, key)) for key, group in groups.items()]
        cases = {case for case, _ in groups}
        unscanned = {key for key, _ in places.values() if key[0] in cases} - groups.keys() - elsewhere
        self._unscanned = sum(bool(_reading(read, key)[0]) for key in unscanned)

    def comparison(self, table: str) -> Comparison:
        needed = [block for block in self.blocks if block.ihc]
        others = [block for block in self.blocks if block.ihc is False and block.closed]
        return Comparison(
            table=table,
            blocks=len(self.blocks),
            needed=len(needed),
            not_needed=len(others),
            open_blocks=sum(block.ihc is False and not block.closed for block in self.blocks),
            blocks_not_in_table=sum(block.ihc is None for block in self.blocks),
            needed_not_scanned=self._unscanned,
            slides_without_identity=self._nameless,
            sensitivity=_called(needed),
            false_positive_rate=_called(others),
            missed=[
                Missed(case=block.case, block=block.block, slides={scan.path: scan.state for scan in block.scans})
                for block in needed
                if not block.called
            ],
        )

    def labelled(self) -> list[tuple[Block, Scan]]:
        """The latest readable scan of each slide of the closed cases."""
        return [
            (block, scan)
            for block in self.blocks
            if block.closed and block.ihc is not None
            for scan in {s.facts.slide: s for s in block.scans if _is_usable(s)}.values()
        ]


def _is_usable(scan: Scan) -> bool:
    """A slide that the model found unfamiliar is the very one to adapt it on."""
    return not scan.gone and (scan.state in ("request", "no_request") or scan.facts.reason_code == "unfamiliar")


def _reading(read: Mapping[str, ListedCase], key: BlockKey) -> tuple[bool | None, bool]:
    """A case is closed once it is reported, or has left the table."""
    case = read.get(key[0])
    block = case.blocks.get(key[1]) if case else None
    return (block.ihc, block.reported or not case.listed) if case and block else (None, False)


def _called(blocks: Sequence[Block]) -> Rate | None:
    return rate_of([block.called for block in blocks], [block.patient for block in blocks])
