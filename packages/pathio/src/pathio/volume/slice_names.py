"""Which channel and slice each file of a folder holds, from its name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from pathio.errors import PathioError
from pathio.kinds import TIFFS, visible
from pathio.volume.axes import FEW_CHANNELS
from pathio.volume.stains import CYTOPLASM, NUCLEAR

Series = dict[int, Path]
"""One channel's files, by the slice number in their names."""

_CHANNEL_TAG = re.compile(r"(?:^|[^a-z])(c|ch|channel|w|s)[_ -]?$", re.IGNORECASE)
_CHANNEL_WORD = re.compile(
    rf"(?<![a-z\d])(?:(?:c|ch|channel)[_ -]?\d+|s0\d|[3-7]\d\d ?nm"
    rf"|(?:{NUCLEAR.pattern}|{CYTOPLASM.pattern})[a-z]*(?:-?\d)?)(?![a-z\d])",
    re.IGNORECASE,
)


def by_channel(folder: Path) -> dict[str, dict[str, Path]]:
    """The TIFF files whose names differ in nothing but a channel's, by the rest of the name and then by channel."""
    groups: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in sorted(visible(folder), key=lambda file: (len(file.name), file.name)):
        stem = re.sub(r"\.ome$", "", file.stem, flags=re.IGNORECASE)
        if file.suffix.lower() in TIFFS and (words := list(_CHANNEL_WORD.finditer(stem))):
            # In B12_C3_ch0, only the last is the channel's. In B12_ch0_dapi, both are.
            first = last = words.pop()
            if words and words[-1].end() + 1 == last.start() and re.match("ch", words[-1][0], re.IGNORECASE):
                first = words[-1]
            parts = (stem[: first.start()].strip("_- ."), stem[last.end() :].strip("_- ."))
            groups["_".join(filter(None, parts))][stem[first.start() : last.end()]] = file
    return {name: files for name, files in groups.items() if len(files) > 1}


def channel_files(path: Path) -> dict[str, Path]:
    """The stacks that a folder stands for if it holds no other TIFF, or else that `folder/<name>` stands for."""
    if not path.exists():
        return by_channel(path.parent).get(path.name, {}) if path.parent.is_dir() else {}
    tiffs = sum(file.suffix.lower() in TIFFS for file in visible(path))
    return next((files for files in by_channel(path).values() if len(files) == tiffs), {})


def sort_slices(folder: Path, files: Sequence[Path]) -> dict[str, Series]:
    """The files by channel name. Images whose names fit no series are left out."""
    patterns: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in files:
        patterns[(*re.split(r"\d+", file.stem), file.suffix.lower())].append(file)
    longest = max(map(len, patterns.values()))
    kept = {words: group for words, group in patterns.items() if len(group) > 1 or longest == 1}
    channels: dict[str, Series] = {}
    for words, group in sorted(kept.items()):
        prefix = "".join(words[:-1]).strip("_- .") if len(kept) > 1 else ""
        for tag, series in _split_channels(folder, words, group).items():
            if (name := prefix + tag) in channels:
                raise _ambiguous(folder, [next(iter(channels[name].values())), group[0]])
            channels[name] = series
    return channels


def in_depth_order(folder: Path, channels: dict[str, Series]) -> list[list[Path]]:
    """Each channel's files from first slice to last, once no slice is found missing."""
    numbers = sorted(set().union(*channels.values()))
    if len(channels) > 1 and len(numbers) == sum(map(len, channels.values())) > len(channels):
        # No number is shared, so the first digit is the channel's: ch0/ch00007.tif, ch1/ch10007.tif.
        modulus = 10 ** (len(str(numbers[-1])) - 1)
        if all(len({number // modulus for number in series}) == 1 for series in channels.values()):
            channels = {name: {n % modulus: f for n, f in series.items()} for name, series in channels.items()}
            numbers = sorted({number % modulus for number in numbers})
    step = min((b - a for a, b in pairwise(numbers)), default=1)
    # Sections taken every so many micrometres have rounded numbers: 246, 291, 335.
    gaps = [a + step for a, b in pairwise(numbers) if b - a > step + (step >= 10)]
    for name, series in channels.items():
        if missing := sorted({*gaps, *(set(numbers) - set(series))}):
            raise PathioError(
                f"{folder}: {f'channel {name}' if name else 'it'} has no file numbered "
                f"{', '.join(map(str, missing[:5]))}. Restore the missing slices, or remove stray images."
            )
    return [[series[number] for number in numbers] for series in channels.values()]


def _split_channels(folder: Path, words: Sequence[str], files: Sequence[Path]) -> dict[str, Series]:
    """Files that differ only in their numbers: one number counts slices, and another may count channels."""
    columns = list(zip(*(re.findall(r"\d+", file.stem) for file in files), strict=True))
    varying = {i: len(set(column)) for i, column in enumerate(columns) if len(set(column)) > 1}
    few = [i for i, count in varying.items() if count <= FEW_CHANNELS and len(columns) > 1]
    tagged = [i for i in few if _CHANNEL_TAG.search(words[i])]
    if not tagged and len(varying) == 2 and len(few) == 1:
        tagged = few
    tags, counters = [""] * len(files), [columns[i] for i in varying if i not in tagged[:1]]
    if tagged:
        tag = _CHANNEL_TAG.search(words[tagged[0]])
        tags = [(tag[1] if tag else "") + digits for digits in columns[tagged[0]]]
    elif len(counters) == 1 and _starts_with_channel(counters[0]):
        tags, counters = [d[0] for d in counters[0]], [tuple(d[1:] for d in counters[0])]

    channels: dict[str, Series] = defaultdict(dict)
    for row, (file, name) in enumerate(zip(files, tags, strict=True)):
        number = int(counters[0][row]) if counters else 0
        if number in channels[name]:
            raise _ambiguous(folder, [channels[name][number], file])
        channels[name][number] = file
    return dict(sorted(channels.items(), key=lambda item: (len(item[0]), item[0])))


def _starts_with_channel(digits: Sequence[str]) -> bool:
    """Whether channel and slice run together, as in ch00000 ... ch00007, ch10000 ... ch10007."""
    rests: dict[str, set[str]] = defaultdict(set)
    for number in digits:
        rests[number[0]].add(number[1:])
    first, *others = rests.values()
    steps = {b - a for a, b in pairwise(sorted(map(int, digits)))}
    return len(steps) > 1 and len(first) > 1 and bool(others) and all(rest == first for rest in others)


def _ambiguous(folder: Path, files: Sequence[Path]) -> PathioError:
    return PathioError(
        f"{folder}: cannot tell channel and slice from names such as {files[0].name} and {files[1].name}. "
        "Keep one volume a folder, and name its files like ch0_0001.tif."
    )
