"""Which chunks of a regular grid a region meets."""

from collections.abc import Iterator, Sequence
from itertools import product

Slices = tuple[slice, ...]


def spans_of(region: Sequence[int | slice], shape: Sequence[int]) -> list[range]:
    """A region cut off at the edges, as NumPy would. An index is a span of one."""
    return [range(n)[k if isinstance(k, slice) else slice(k, k + 1)] for k, n in zip(region, shape, strict=True)]


def overlaps(spans: Sequence[range], chunk: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Slices, Slices]]:
    """For each chunk: its corner, the part of it that is wanted, and where that lies in the region."""
    for parts in product(*map(_along, spans, chunk)):
        corner, inside, target = zip(*parts, strict=True)
        yield corner, inside, target


def _along(span: range, side: int) -> list[tuple[int, slice, slice]]:
    if span.step != 1:
        raise ValueError("a region has no stride")
    parts = []
    for at in range(span.start // side * side, span.stop, side) if span else ():
        start, stop = max(span.start, at), min(span.stop, at + side)
        parts.append((at, slice(start - at, stop - at), slice(start - span.start, stop - span.start)))
    return parts
