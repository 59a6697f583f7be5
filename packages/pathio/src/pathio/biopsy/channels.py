"""Which channel holds which stain."""

from collections.abc import Sequence

from pathio.errors import PathioError
from pathio.volume.record import Volume
from pathio.volume.stains import CYTOPLASM, NUCLEAR


def choose_channels(volume: Volume, choices: Sequence[int | str | None]) -> tuple[int, int]:
    """The nuclear and the cytoplasm channel, from what the user chose of each, or else from their names."""
    names = volume.channels
    if len(names) < 2:
        raise PathioError(
            f"{volume.path}: has only one channel, and a nuclear and a cytoplasm (eosin) channel are both "
            "needed. Give a volume that holds both, or a folder with a stack or a subfolder for each, named like "
            "ch0 and ch1."
        )
    given = [_find_channel(volume, choice) for choice in choices]
    nuclear, cytoplasm = (
        named if choice is None and named not in given else choice
        for choice, named in zip(given, named_channels(volume), strict=True)
    )
    if len(names) == 2:
        nuclear = (0 if cytoplasm is None else 1 - cytoplasm) if nuclear is None else nuclear
        cytoplasm = 1 - nuclear if cytoplasm is None else cytoplasm
    if nuclear is None or cytoplasm is None or nuclear == cytoplasm:
        raise PathioError(
            f"{volume.path}: has channels {', '.join(names)}. Choose two different ones with `nuclear` and `cytoplasm`."
        )
    return nuclear, cytoplasm


def named_channels(volume: Volume) -> list[int | None]:
    """The nuclear and the cytoplasm channel, each if just one has such a name."""
    found = ([i for i, name in enumerate(volume.channels) if stain.search(name)] for stain in (NUCLEAR, CYTOPLASM))
    return [matches[0] if len(matches) == 1 else None for matches in found]


def _find_channel(volume: Volume, choice: int | str | None) -> int | None:
    if choice is None:
        return None
    text, names = str(choice).casefold(), [name.casefold() for name in volume.channels]
    if text.isdecimal() and int(text) < len(names):
        return int(text)
    if names.count(text) == 1:
        return names.index(text)
    raise PathioError(
        f"{volume.path}: has no channel {choice}. Give an index from 0 to {len(names) - 1}, "
        f"or one of: {', '.join(volume.channels)}."
    )
