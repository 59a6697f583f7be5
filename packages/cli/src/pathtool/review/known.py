"""A training table made before the review: it names patients, and its labels join the export."""

from collections import defaultdict
from pathlib import Path

from pathio import volume_exists
from pathtool.encoding.listing import mpp_in
from pathtool.review.scale import SEPARATOR, Graded
from pathtool.review.scans import Scan
from pathtool.tables.read import read_table
from pathtool.tables.row import Row, check_spelling


class KnownTable:
    def __init__(self, path: Path | None) -> None:
        self.path = path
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
            if (label_in(row) or volume_exists(path.parent / row.text(self.image_column))) and (
                image := row.path(self.image_column, required=True)
            ):
                self.rows.setdefault(image.resolve(), []).append(row)
                if row.text("patient") not in ("", known := self.cell(image.resolve(), "patient")):
                    row.complain(f"its {self.image_column} belongs to {known} in an earlier row.")
            row.path("annotations")
            row.whole_number("slice")
            row.number_in("depth_um")
            mpp_in(row)
        table.check()

    @property
    def image_column(self) -> str:
        return "volume" if "volume" in self.columns else "slide"

    def about(self, image: Path | None) -> list[Row]:
        return self.rows.get(image, []) if image and self.rows else []

    def cell(self, image: Path | None, column: str) -> str:
        """The first that is filled in, among an image's rows."""
        return next(filter(None, (row.text(column) for row in self.about(image))), "")

    def mpp(self, image: Path) -> float | None:
        return next(filter(None, map(mpp_in, self.about(image))), None)

    def labelled(self, scan: Scan) -> dict[int | None, list[Row]]:
        """The rows that have a label, by slice; under None for a slide."""
        found = defaultdict(list)
        for row in filter(label_in, self.about(scan.source)):
            found[slice_in(row, scan)].append(row)
        return found

    def values(self, column: str) -> set[str]:
        return {row.text(column) for rows in self.rows.values() for row in rows} - {""}

    def graded(self) -> list[Graded]:
        labels = defaultdict(set)
        for row in (row for rows in self.rows.values() for row in rows if row.text("volume") and row.text("label")):
            labels[row.table, row.text("scale")].add(row.text("label"))
        return [
            Graded(table, frozenset(found), scale.split(SEPARATOR) if scale else ())
            for (table, scale), found in labels.items()
        ]


def label_in(row: Row) -> str:
    return row.text("label" if row.text("volume") else "ihc_requested")


def slice_in(row: Row, scan: Scan) -> int | None:
    """The slice of this volume that a row is about."""
    if row.text("slice") or (depth_um := row.number_in("depth_um")) is None or not scan.step_um:
        return row.whole_number("slice")
    return round(depth_um / scan.step_um)
