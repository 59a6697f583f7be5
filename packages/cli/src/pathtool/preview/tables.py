"""The inputs that a table names, and all that training would refuse in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathio import ReadOptions
from pathtool.encoding.listing import is_table, list_either, mpp_in
from pathtool.encoding.reading import reading_in
from pathtool.errors import explain
from pathtool.results import Specimen
from pathtool.tables.read import Table, read_table


@dataclass(frozen=True)
class Reading:
    """The options of `train` and `run` that say how inputs and tables are understood."""

    mpp: float | None = None
    volumes: ReadOptions = field(default_factory=ReadOptions)
    focus_classes: Sequence[str] = ()
    high_risk: Sequence[str] = ()


How = float | ReadOptions | None
"""A volume has its `ReadOptions`, and a slide the pixel size given for it."""
Listed = dict[Path, tuple[How, Specimen]]


def list_inputs(paths: Iterable[Path], reading: Reading) -> tuple[Listed, list[str]]:
    """The inputs, and the problems of the paths and tables. A table's sound rows are listed in spite of the rest."""
    listed: dict[Path, tuple[Path, tuple[How, Specimen]]] = {}
    problems: list[str] = []

    def add(path: Path, mpp: float | None, options: ReadOptions, specimen: Specimen | None = None) -> None:
        for kind in list_either(path, mpp, options):
            for found, (how, said) in kind.items():
                listed.setdefault(found.resolve(), (found, (how, specimen or said)))

    for path in sorted(paths, key=lambda path: not is_table(path)):
        try:
            if not is_table(path):
                add(path, reading.mpp, reading.volumes)
                continue
            table = read_table(path, [("slide",), ("volume",), ("case_id", "slide_id")])
            for row in table.rows if "slide_id" not in table.columns else ():
                if named := row.path("slide" if "slide" in table.columns else "volume", required=True):
                    options = reading_in(row, reading.volumes) or reading.volumes
                    add(named, mpp_in(row) or reading.mpp, options, Specimen.in_row(row))
            _check(table, reading)
        except Exception as error:
            if not (problem := explain(error)):
                raise
            problems.append(problem)
    return dict(listed.values()), problems


def _check(table: Table, reading: Reading) -> None:
    """As `train` would if the table has labels, and otherwise as `run` would. Only training's checks load slowly."""

    def is_filled(column: str) -> bool:
        return any(row.text(column) for row in table.rows)

    if is_filled("ihc_requested"):
        from ihcreq import FEWEST_PATIENTS
        from pathtool.ihc.manifest import Manifest, check_classes, read_manifest

        check_classes(read_manifest(Manifest(table.path, reading.mpp, reading.focus_classes))[1], FEWEST_PATIENTS)
    elif is_filled("label") and "slide" not in table.columns:
        from pathtool.triage.labels import Labels, open_cohort

        with open_cohort(Labels(table.path, reading.high_risk, reading.volumes)):
            pass
    else:
        list_either(table.path, reading.mpp, reading.volumes)
