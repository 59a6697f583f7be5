"""A site's own audit: how much longer its cases with IHC take."""

from dataclasses import dataclass
from pathlib import Path

from ihcreq import Group, welch_interval
from pathtool.errors import PathtoolError
from pathtool.files import StrPath
from pathtool.tables.read import read_table

_MEASURES = {
    "reporting_minutes": ("reporting_minutes", 1),
    "turnaround_hours": ("turnaround_hours", 1),
    "turnaround_days": ("turnaround_hours", 24),
}


@dataclass(frozen=True)
class Audit:
    positives: int
    negatives: int
    differences: dict[str, tuple[float, float, float]]
    """For `reporting_minutes` and `turnaround_hours`, where given: the difference and its Welch interval."""

    def savings(self) -> dict[str, float]:
        """Each interval's low end, as the paper takes for turnaround."""
        return {measure: max(0.0, low) for measure, (_, low, _) in self.differences.items()}


def read_audit(path: StrPath) -> Audit:
    """A row a case: `ihc_requested`, and any of `reporting_minutes`, `turnaround_hours` and `turnaround_days`."""
    table = read_table(Path(path), [("ihc_requested", column) for column in _MEASURES])
    requested = [row.yes_no("ihc_requested") for row in table.rows]
    columns = {column: [row.number_in(column) for row in table.rows] for column in _MEASURES if column in table.columns}
    table.check()
    differences = {}
    for column, values in columns.items():
        measure, factor = _MEASURES[column]
        groups = [
            [factor * v for v, r in zip(values, requested, strict=True) if r == side and v is not None]
            for side in (True, False)
        ]
        if min(map(len, groups)) < 2:
            raise PathtoolError(f"{path}: needs {column} for at least two cases with IHC and two without. Add cases.")
        differences[measure] = welch_interval(Group.of(groups[0]), Group.of(groups[1]))
    return Audit(requested.count(True), requested.count(False), differences)
