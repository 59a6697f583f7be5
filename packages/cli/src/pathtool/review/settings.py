"""What a review is of, and how it is run."""

from collections.abc import Sequence
from dataclasses import dataclass

from pathtool.files import StrPath


@dataclass(frozen=True)
class ReviewSettings:
    folder: StrPath
    """The `out` of `preview`, `triage run`, `ihc run` or `triage sections`, or a folder of slides."""
    blind: bool | None = None
    """By default, labelling is blind: a folder that no model has scored, or `suggest`."""
    suggest: int | None = None
    """List only this many slices or slides: those the ensemble disagrees on most."""
    grades: Sequence[str] = ()
    """The labels that a slice may be given. By default those in use, or 0 and 1."""
    table: StrPath | None = None
    """A LABELS or MANIFEST table. It names patients, and its rows join the export."""
    site: StrPath | None = None
    """The laboratory's SITE.toml, whose orders are then shown."""
    mpp: float | None = None
    """For a folder of slides, in place of the pixel size that they store; and for results that have none."""
