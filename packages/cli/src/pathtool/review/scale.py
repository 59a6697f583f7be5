"""The grades that a slice may be given. Two scales in one table would train a model on nonsense."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathtool.errors import UsageError
from pathtool.tables.row import BLANKS, YES_NO, folded

BINARY = ("0", "1")
MOST_GRADES = 9
SEPARATOR = "; "
"""Between the grades in a table's `scale` column."""
_LOW = re.compile(r"benign|normal|low|neg|no\b", re.IGNORECASE)


@dataclass(frozen=True)
class Graded:
    """The labels that slices have in one place, and the scale that they were chosen from, if that is known."""

    place: Path
    labels: frozenset[str]
    scale: Sequence[str] = ()

    @property
    def means_risk(self) -> bool:
        """Whether a 1 here is "high risk", and not the first of several numbered grades."""
        if self.scale:
            return is_binary(self.scale)
        return {plain for plain in map(plain_label, self.labels) if plain.isdecimal()} in ({"0"}, {"1"}, {"0", "1"})


def plain_label(label: str) -> str:
    """As training compares them."""
    return str(int(YES_NO[text])) if (text := folded(label)) in YES_NO else text


def is_binary(labels: Iterable[str]) -> bool:
    return set(map(plain_label, labels)) <= set(BINARY)


def grade_scale(named: Sequence[str], graded: Sequence[Graded]) -> tuple[str, ...]:
    """Those `named`, or else those already in use, in the order that gives them the same keys as before."""
    graded = [place for place in graded if place.labels]
    in_use = {plain_label(label): label for place in graded for label in sorted(place.labels)}
    found = BINARY if is_binary(in_use) else _rising(sorted(in_use.values(), key=str.casefold))
    scale = tuple(map(str.strip, named or next((place.scale for place in graded if place.scale), found)))
    plain = set(map(plain_label, scale))
    for place in graded:
        foreign = sorted(label for label in place.labels if plain_label(label) not in plain)
        if foreign or place.means_risk != is_binary(scale):
            had = "0 for low risk and 1 for high" if place.means_risk else ", ".join(place.scale or foreign)
            raise UsageError(
                f"{place.place}: has slices graded {had}, which cannot be mixed with {', '.join(scale)}. Give the "
                "same --grade options as before; or export each scale alone, and relabel one table to match the other."
            )
    if not 2 <= len(plain) == len(scale) <= MOST_GRADES or plain & set(BLANKS) or ";" in "".join(scale):
        raise UsageError(f"The grades must be 2 to {MOST_GRADES} labels, not {', '.join(scale)}. Give each a --grade.")
    return scale


def high_risk_choices(scale: Sequence[str], labels: Iterable[str]) -> list[list[str]]:
    """Each way to cut the labels into low and high risk, as those above the cut. Only the user knows which."""
    present = set(map(plain_label, labels))
    rising = [grade for grade in _rising(scale) if plain_label(grade) in present]
    return [] if is_binary(present) else [rising[cut:] for cut in range(len(rising) - 1, 0, -1)]


def _rising(grades: Sequence[str]) -> list[str]:
    return sorted(grades, key=lambda grade: not _LOW.match(grade))
