"""What ordering IHC in advance saves and costs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import fmean, stdev

from ihcreq.errors import IhcreqError


@dataclass(frozen=True)
class Prices:
    """The defaults are those of the paper's audit."""

    turnaround_hours: float = 74.0
    """Saved for each case whose IHC is ready at first reading."""
    reporting_minutes: float = 11.0
    stain_price: float = 11.0

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in astuple(self)):
            raise IhcreqError(f"Times and prices must be 0 or more, not {astuple(self)}.")


@dataclass(frozen=True)
class Impact:
    days_saved: float
    hours_saved: float
    extra_cost: float

    @classmethod
    def of(cls, cases_helped: float, false_orders: float, prices: Prices) -> "Impact":
        days, hours = prices.turnaround_hours / 24, prices.reporting_minutes / 60
        return cls(cases_helped * days, cases_helped * hours, false_orders * prices.stain_price)


def expected_impact(
    positives: int, negatives: int, sensitivity: float, false_positive_rate: float, prices: Prices | None = None
) -> Impact:
    """For cases of one block each. False orders fall on the cases that did not need IHC."""
    if min(positives, negatives) < 0 or not (0 <= sensitivity <= 1 and 0 <= false_positive_rate <= 1):
        raise IhcreqError("Counts must be 0 or more, and rates from 0 to 1 (0.9, not 90).")
    return Impact.of(positives * sensitivity, negatives * false_positive_rate, prices or Prices())


def observed_impact(
    blocks: Sequence[tuple[str, str]], needed: Sequence[bool], ordered: Sequence[bool], prices: Prices | None = None
) -> Impact:
    """For slides of (case, block). Each false block is charged; a case gains only if none that it needed is missed."""
    by_block: dict[tuple[str, str], tuple[bool, bool]] = defaultdict(lambda: (False, False))
    for block, need, order in zip(blocks, needed, ordered, strict=True):
        by_block[block] = (by_block[block][0] or need, by_block[block][1] or order)
    waiting = {case for (case, _), (need, _) in by_block.items() if need}
    missed = {case for (case, _), (need, order) in by_block.items() if need and not order}
    false_orders = sum(order and not need for need, order in by_block.values())
    return Impact.of(len(waiting - missed), int(false_orders), prices or Prices())


@dataclass(frozen=True)
class Group:
    mean: float
    sd: float
    count: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Group":
        if len(values) < 2:
            raise IhcreqError("An interval needs at least two cases with IHC and two without. Audit more.")
        return cls(fmean(values), stdev(values), len(values))


def welch_interval(first: Group, second: Group) -> tuple[float, float, float]:
    """The difference of the means, and its 95% interval for unequal variances."""
    from scipy.special import stdtrit  # Importing it would double the time of a plain sum.

    a, b = (group.sd**2 / group.count for group in (first, second))
    freedom = (a + b) ** 2 / (a**2 / (first.count - 1) + b**2 / (second.count - 1)) if a + b else 1
    difference, margin = first.mean - second.mean, float(stdtrit(freedom, 0.975)) * math.sqrt(a + b)
    return difference, difference - margin, difference + margin
