"""Channel names that say what was stained."""

import re
from collections.abc import Sequence

NUCLEAR = re.compile(r"nuc|dapi|hoechst|to-?pro|draq|sytox|yo-?pro|h(a?)ematoxylin", re.IGNORECASE)
CYTOPLASM = re.compile(r"cyto(?!k|ch)|eosin", re.IGNORECASE)
COLOURS = ("red", "green", "blue")
_NUMBERED = re.compile(r"(?:^|[_ -])(?:(?:ch|channel)[_ -]?\d+|\d{3} ?nm)$|^(?:c\d|s0\d)$", re.IGNORECASE)


def colour_order(names: Sequence[str | None]) -> tuple[int, int, int] | None:
    """Which channels are red, green and blue, if the first three are named so."""
    given = [(name or "").strip().casefold() for name in names]
    for spelling in (COLOURS, "rgb"):
        if sorted(given[:3]) == sorted(spelling) and given[3:] in ([], ["alpha"], ["a"]):
            red, green, blue = map(given.index, spelling)
            return red, green, blue
    return None


def names_a_channel(folder: str) -> bool:
    """Folders with other names may be different patients, which must never be read as channels of one."""
    return any(pattern.search(folder) for pattern in (_NUMBERED, NUCLEAR, CYTOPLASM))
