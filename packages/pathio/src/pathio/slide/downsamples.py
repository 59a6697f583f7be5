"""How far each level of a pyramid was shrunk. Its shape does not always tell, since levels may be padded."""

from collections.abc import Sequence

Shape = tuple[int, ...]
_JPEG_BLOCK_PX = 16
_ROUNDING_PX = 2


def find_downsamples(
    shapes: Sequence[Shape], tiles: Sequence[Shape], stated: Sequence[float] | None = None
) -> dict[int, float]:
    """By level. One that could be read two ways is left out: a finer level gives the same picture."""
    found = {0: 1.0}
    for level in range(1, len(shapes)):
        full, shape, tile, before = shapes[0], shapes[level], tiles[level], list(found.values())
        readings = _readings(full, shape, tile, before)
        if stated and covers(full, shape, stated[level], tile):
            # The stated scale stands, unless the shape is exactly that of another.
            exact = {d for d in readings if d.is_integer() and covers(full, shape, d)}
            readings = {stated[level]} if covers(full, shape, stated[level]) else {stated[level], *exact}
        if len(readings) == 1 and (downsample := readings.pop()) > before[-1]:
            found[level] = downsample
    return found


def _readings(full: Shape, shape: Shape, tile: Shape, before: Sequence[float]) -> set[float]:
    """What the shape alone allows: some even shrinking, or a power of two and then padding."""
    ratio = max(full) / shape[full.index(max(full))]
    whole = float(max(1, round(ratio)))
    exact = {whole} if covers(full, shape, whole, rounding=1) else set()
    if len(before) > 1 and exact == {before[-1] ** 2 / before[-2]}:
        return exact
    for block in (tile, (_JPEG_BLOCK_PX,) * 2):
        if not any(side % unit for side, unit in zip(shape, block, strict=True)):
            powers = (2.0**power for power in range(1, 20))
            if padded := {d for d in powers if d > before[-1] and covers(full, shape, d, block, rounding=0)}:
                return exact | padded
    return exact or ({ratio} if covers(full, shape, ratio) else set())


def covers(full: Shape, shape: Shape, downsample: float, padding: Shape = (0, 0), rounding: int = _ROUNDING_PX) -> bool:
    """Whether a level of this shape holds the whole image, and less than `padding` besides."""
    spare = (side - size / downsample for size, side in zip(full, shape, strict=True))
    return all(-max(rounding, 1) < extra < max(most, rounding) for extra, most in zip(spare, padding, strict=True))
