"""Outlines that were drawn in one open stroke of a pen, or in several."""

import math
from collections.abc import Iterator

from pathio.annotations.shapes import Point

Stroke = tuple[list[Point], str]
"""Its points and its label."""


def joined(strokes: list[Stroke]) -> Iterator[Stroke]:
    """A large outline is drawn in several strokes. One goes on with whichever starts much nearer than its own start."""
    while strokes:
        points, label = strokes.pop(0)
        while strokes and not is_closed(points):
            ends = [
                (math.dist(points[-1], other[end]), i, end)
                for i, (other, _) in enumerate(strokes)
                if not is_closed(other)
                for end in (0, -1)
            ]
            if not ends or min(ends)[0] > 0.25 * math.dist(points[0], points[-1]):
                break
            _, nearest, end = min(ends)
            other, other_label = strokes.pop(nearest)
            points, label = points + (other[::-1] if end else other), label or other_label
        yield points, label


def is_closed(points: list[Point], gap: float = 0.05) -> bool:
    """Whether its ends are no further apart than that share of its length."""
    return math.dist(points[0], points[-1]) <= gap * sum(map(math.dist, points, points[1:]))
