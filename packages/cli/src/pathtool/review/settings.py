"""What a review is of, and how it is run."""

from collections.abc import Sequence
from dataclasses import dataclass

from pathtool.files import StrPath


@dataclass(frozen=True)
class ReviewSettings:
    folder: StrPath
    """Results of `triage run` or `ihc run`, or sections from `triage sections`."""
    blind: bool | None = None
    """By default, labelling is blind: a folder of sections, or `suggest`."""
    suggest: int | None = None
    """List only this many slices or slides: those the ensemble disagrees on most."""
    grades: Sequence[str] = ()
    """The labels that a slice may be given. By default the table's, or 0 and 1."""
    table: StrPath | None = None
    """A LABELS or MANIFEST table. It names patients, and its rows join the export."""
    site: StrPath | None = None
    """The laboratory's SITE.toml, whose orders are then shown."""
