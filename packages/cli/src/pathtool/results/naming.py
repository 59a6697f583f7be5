"""A result folder's name for each input."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from pathio import location, url_of

_NAMELESS = re.compile(r"(data|dataset|export|fused)(-f\d+)?", re.IGNORECASE)
"""What BigDataViewer's tools call every acquisition. Only its folder says whose it is."""


def name_inputs(
    paths: Iterable[Path],
    name_of: Callable[[Path], str],
    usable: Callable[[Path, list[str]], list[str]] = lambda path, names: names,
) -> dict[str, Path]:
    """Each distinct input under a name of its own. Namesakes take their folders' names, then their suffixes.

    `usable` keeps those of an input's possible names that it may have.
    """
    unique = list({location(path): path if url_of(path) else path.absolute() for path in paths}.values())
    possible = {path: _candidates(path, name_of(path)) for path in unique}
    candidates = {path: [*usable(path, names), *[names[-1]] * len(names)] for path, names in possible.items()}
    names = {path: options[0] for path, options in candidates.items()}
    for step in range(1, 5):
        taken = Counter(name.casefold() for name in names.values())
        names = {path: candidates[path][step] if taken[name.casefold()] > 1 else name for path, name in names.items()}
    return {name: path for path, name in names.items()}


def _candidates(path: Path, name: str) -> list[str]:
    digest = hashlib.sha256(os.fsencode(location(path))).hexdigest()[:8]
    options = [name, f"{path.parent.name}_{name}", f"{path.parent.name}_{path.name}", f"{name}_{digest}"]
    if _NAMELESS.fullmatch(name):
        options[0] = options[1]
    return [re.sub(r'^\.|[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", option) for option in options]
