"""Channel names that say what was stained."""

import re

NUCLEAR = re.compile(r"nuc|dapi|hoechst|to-?pro|draq|sytox|yo-?pro|h(a?)ematoxylin", re.IGNORECASE)
CYTOPLASM = re.compile(r"cyto|eosin", re.IGNORECASE)
COLOURS = ("red", "green", "blue")
_NUMBERED = re.compile(r"(?:^|[_ -])(?:(?:ch|channel)[_ -]?\d+|\d{3} ?nm)$|^(?:c\d|s0\d)$", re.IGNORECASE)


def names_a_channel(folder: str) -> bool:
    """Folders with other names may be different patients, which must never be read as channels of one."""
    return any(pattern.search(folder) for pattern in (_NUMBERED, NUCLEAR, CYTOPLASM))
