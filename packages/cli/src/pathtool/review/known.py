"""A training table made before the review: it names patients, and its labels join the export."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pathio import volume_exists
from pathtool.errors import UsageError
from pathtool.review.cases import Case
from pathtool.tables.read import read_table
from pathtool.tables.row import BLANKS, YES_NO, Row, check_spelling

BINARY = ("0", "1")
MOST_GRADES = 9


class KnownTable:
    def __init__(self, path: Path | None) -> None:
        self.rows: dict[Path, list[Row]] = {}
        """By the image they are about."""
        self.columns: list[str] = []
        if path is None:
            return
        table = read_table(path, [("patient", "volume"), ("patient", "slide")])
        self.columns = [column for column in table.columns if column]
        check_spelling([row for row in table.rows if row.text("patient")], "patient")
        for row in table.rows:
            # A row still to be labelled may point at an image that has moved: the page says so.
            if (is_labelled(row) or volume_exists(path.parent / row.text(self.image_column))) and (
                image := row.path(self.image_column, required=True)
            ):
                self.rows.setdefault(image.resolve(), []).append(row)
                if row.text("patient") not in ("", known := self.patient(image.resolve())):
                    row.complain(f"its {self.image_column} belongs to {known} in an earlier row.")
            row.path("annotations")
            row.whole_number("slice")
            row.number_in("depth_um")
        table.check()

    @property
    def image_column(self) -> str:
        return "volume" if "volume" in self.columns else "slide"

    def patient(self, image: Path | None) -> str:
        rows = self.rows.get(image, []) if image else []
        return next((row.text("patient") for row in rows if row.text("patient")), "")

    def labelled(self, case: Case) -> list[int | None]:
        """The slices that have a label here; None for a slide that has."""
        rows = self.rows.get(case.source, []) if case.source else []
        return [slice_in(row, case) for row in rows if is_labelled(row)]

    def values(self, column: str) -> set[str]:
        return {row.text(column) for rows in self.rows.values() for row in rows} - {""}


def is_labelled(row: Row) -> bool:
    return bool(row.text("label") or row.text("ihc_requested"))


def slice_in(row: Row, case: Case) -> int | None:
    """The slice of this case's volume that a row is about."""
    if row.text("slice") or (depth_um := row.number_in("depth_um")) is None or not case.step_um:
        return row.whole_number("slice")
    return round(depth_um / case.step_um)


def grade_scale(named: Sequence[str], table: KnownTable, recorded: Iterable[str]) -> tuple[str, ...]:
    """The labels that a slice may be given. Two scales in one table would train a model on nonsense."""
    labels = sorted({label.casefold() for label in table.values("label")})
    binary_table = set(labels) <= YES_NO.keys()
    scale = tuple(grade.strip() for grade in named) or (BINARY if binary_table else tuple(labels))
    folded = {grade.casefold() for grade in scale}
    if not 2 <= len(folded) == len(scale) <= MOST_GRADES or folded & set(BLANKS):
        raise UsageError(f"The grades must be 2 to {MOST_GRADES} labels, not {', '.join(scale)}. Give each a --grade.")
    in_use = {str(int(YES_NO[label])) if binary_table else label for label in labels} | set(map(str.casefold, recorded))
    if foreign := sorted(in_use - folded):
        raise UsageError(
            f"Slices already have the label {', '.join(foreign)}, which is not among {', '.join(scale)}. "
            "Give the same --grade options as before."
        )
    return scale
