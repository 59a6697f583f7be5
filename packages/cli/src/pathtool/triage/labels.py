"""The LABELS table, checked in full before any long work starts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pathfeat import Encoder
from pathio import Biopsy, InputId, ReadOptions
from pathtool.encoding.recipe import Compute, Recipe
from pathtool.encoding.volumes import PixelStack, Stack, VolumeEncoder
from pathtool.errors import PathtoolError, UsageError
from pathtool.files import StrPath
from pathtool.results.result import ENTRIES_FILE
from pathtool.specimens import check_copies, check_issuers, patient_in
from pathtool.tables.read import SUFFIXES, Table, read_table
from pathtool.tables.row import YES_NO, Row, check_spelling, folded
from pathtool.triage.locating import Opener, locate_carp3d, locate_slices
from pathtool.triage.training_options import TrainingOptions

_LAYOUTS = (
    ("patient", "volume", "slice", "label"),
    ("patient", "volume", "depth_um", "label"),
    ("case_id", "slide_id", "label"),
)
_USUAL_HIGH_RISK = {("0", "1"): "1", ("normal_tissue", "tumor_tissue"): "tumor_tissue"}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    """A table of labelled slices, and how to understand it."""

    path: StrPath
    high_risk: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    features: StrPath | None = None
    """Where a CARP3D table's .pt files or sections are, if not beside it."""


@dataclass(frozen=True, eq=False)
class Sample:
    row: Row
    patient: str
    source: Stack
    index: int
    """The slice's position in its source."""
    readings: dict[str, str]
    """Each reader's label."""
    label: str = ""

    @property
    def identity(self) -> InputId:
        return self.source.identity

    @property
    def volume(self) -> str:
        return self.row.text("volume") or self.source.path.name

    @property
    def slice(self) -> int:
        return self.source.slices[self.index]


@dataclass(frozen=True, eq=False)
class Cohort:
    table: Table
    samples: list[Sample]
    high_risk: list[str]
    unlabelled_rows: int

    @property
    def sources(self) -> list[Stack]:
        return list(dict.fromkeys(sample.source for sample in self.samples))

    @property
    def biopsies(self) -> list[Biopsy]:
        """There are none if the features were made elsewhere."""
        return [source.biopsy for source in self.sources if isinstance(source, PixelStack)]

    @property
    def encoder(self) -> Encoder | None:
        return first.source.encoder if isinstance(first := self.samples[0].source, PixelStack) else None

    @property
    def labels(self) -> list[str]:
        return [sample.label for sample in self.samples]

    @property
    def patients(self) -> list[str]:
        return [sample.patient for sample in self.samples]

    @property
    def truth(self) -> list[bool]:
        return [sample.label in self.high_risk for sample in self.samples]


@contextmanager
def open_cohort(
    labels: Labels | StrPath, source: VolumeEncoder | None = None, trained: TrainingOptions | None = None
) -> Iterator[Cohort]:
    """The labelled slices, with their volumes open. Rows without a label are left out."""
    labels = labels if isinstance(labels, Labels) else Labels(labels)
    table = read_table(_table_path(Path(labels.path)), _LAYOUTS)
    rows = [row for row in table.rows if row.text("label")]
    remedy = "Fill in its label column."
    if (table.path.parent / ENTRIES_FILE).is_file():
        remedy = f'For the grades given in the browser, run: pathtool review "{table.path.parent}" --export FOLDER'
        if rows:
            log.warning("%s: only its own labels are used. %s", table.path, remedy)
    if not rows:
        table.check()
        raise PathtoolError(f"{table.path}: has no labels yet. {remedy}")
    carp3d = "volume" not in table.columns
    patient_column = "case_id" if carp3d else "patient"
    check_spelling(rows, patient_column)
    check_issuers(rows)
    with ExitStack() as volumes:
        opener = Opener(labels.reading, source or VolumeEncoder(Recipe(), Compute()), trained, volumes)
        folder = Path(labels.features or table.path.parent)
        located = locate_carp3d(rows, folder, opener) if carp3d else locate_slices(rows, opener)
        samples = _merge_readers(located, patient_column, _spellings([row.text("label") for row in rows]))
        table.check()
        opener.warn_of_colours()
        classes = {label for sample in samples for label in sample.readings.values()}
        high_risk = _high_risk(table.path, classes, labels.high_risk, trained=trained is not None)
        voted = [replace(sample, label=_vote(sample, high_risk)) for sample in samples]
        high_risk = [label for label in high_risk if label in {sample.label for sample in voted}]
        cohort = Cohort(table, voted, high_risk, len(table.rows) - len(rows))
        if len(set(cohort.truth)) < 2:
            raise PathtoolError(f"{table.path}: needs slices of both high and low risk. Label more of them.")
        check_copies(samples)  # Last, since it may have to read every file.
        table.check()
        yield cohort


def _table_path(path: Path) -> Path:
    if not path.is_dir():
        return path
    tables = [child for child in path.iterdir() if child.suffix.lower() in SUFFIXES and child.name[0] not in ".~"]
    if len(tables) != 1:
        raise UsageError(f"{path}: holds {len(tables)} tables. Name the one with the labels.")
    return tables[0]


def _spellings(labels: Sequence[str]) -> dict[str, str]:
    """Each label in one spelling: lower case, and 0 or 1 if all are yes or no."""
    spelled = {label: folded(label) for label in labels}
    if set(spelled.values()) <= set(YES_NO):
        return {label: str(int(YES_NO[text])) for label, text in spelled.items()}
    return spelled


def _merge_readers(
    located: Iterator[tuple[Row, Stack, int]], patient_column: str, spellings: dict[str, str]
) -> list[Sample]:
    owners: dict[Stack, Row] = {}
    slices: dict[tuple[Stack, int], dict[str, Row]] = defaultdict(dict)
    for row, source, index in located:
        owner = owners.setdefault(source, row)
        row.text(patient_column, required=True)
        if patient_in(row) != patient_in(owner):
            row.complain(f"its volume belongs to {patient_in(owner)} in row {owner.number}.")
        earlier = slices[source, index].setdefault(row.text("reader").casefold(), row)
        if earlier is not row:
            row.complain(f"labels the same slice as row {earlier.number}. Remove one, or name each one's reader.")
    samples = []
    for (source, index), readers in slices.items():
        first = next(iter(readers.values()))
        readings = {reader: spellings[row.text("label")] for reader, row in readers.items()}
        samples.append(Sample(first, patient_in(first), source, index, readings))
    return samples


def _high_risk(path: Path, classes: set[str], named: Sequence[str], trained: bool) -> list[str]:
    known = tuple(sorted(classes))
    if len(known) < 2:
        raise PathtoolError(f"{path}: every slice has the label {known[0]}. Label slices of both high and low risk.")
    if not named and known in _USUAL_HIGH_RISK:
        return [_USUAL_HIGH_RISK[known]]
    spellings = _spellings([*known, *named])
    chosen = list(dict.fromkeys(spellings[label] for label in named))
    if trained:  # A test cohort need not hold every label that training did.
        chosen = [label for label in chosen if label in classes]
    if not set() < set(chosen) < classes:
        raise UsageError(f"{path}: has the labels {', '.join(known)}. Name the high-risk ones with --high-risk.")
    return chosen


def _vote(sample: Sample, high_risk: Sequence[str]) -> str:
    """The majority on high or low risk, a tie going to high, and then the commonest label on that side."""
    risky = [label for label in sample.readings.values() if label in high_risk]
    others = [label for label in sample.readings.values() if label not in high_risk]
    votes = Counter(risky if len(risky) >= len(others) else others)
    return max(votes, key=lambda label: (votes[label], label))
