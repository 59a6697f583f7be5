"""What the model is given of a slide. Only `LabelledSlide` has a label, and nothing that scores takes one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ihcreq.errors import IhcreqError

Reader = Callable[[NDArray[np.float64], float, int], NDArray[np.uint8]]
"""(centre in um, side in um, side in pixels) to an RGB square."""
Features = NDArray[np.float32] | NDArray[np.float16]
_SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class Tiles:
    """Squares of tissue. They may overlap, as windows do."""

    features: Features
    """(tiles, width), from a frozen encoder. Half precision halves the memory that a cohort takes."""
    centres_um: NDArray[np.float64] | None = None
    """(tiles, 2). They tell which tiles are neighbours. Members that look at pixels also need `read`."""
    read: Reader | None = None
    pieces: NDArray[np.integer] | None = None
    """(tiles,): which piece of tissue, such as a core or one level of it, each lies on. None is one piece."""
    colours: NDArray[np.floating] | None = None
    """(tiles, 3): the mean optical density of each one's tissue, in red, green and blue."""
    sharpness: NDArray[np.floating] | None = None
    """(tiles,): fine detail over coarse. It and `colours` change no score, and only say why a slide is unfamiliar."""

    def __post_init__(self) -> None:
        if self.features.ndim != 2 or not self.features.size or not np.isfinite(self.features).all():
            raise IhcreqError(
                f"Features must be finite, (tiles, width), and not empty; these are {self.features.shape}."
            )
        for name in ("centres_um", "pieces", "colours", "sharpness"):
            if (values := getattr(self, name)) is not None and len(values) != len(self):
                raise IhcreqError(f"There are {len(self)} tiles, but `{name}` has {len(values)}. Give one for each.")

    def __len__(self) -> int:
        return len(self.features)

    def by_piece(self) -> tuple[NDArray[np.integer], NDArray[np.intp]]:
        """The pieces in order, and each tile's place among them."""
        return np.unique(np.zeros(len(self), np.intp) if self.pieces is None else self.pieces, return_inverse=True)

    def pixels(self, index: int, side_um: float, side_px: int) -> NDArray[np.uint8]:
        if self.read is None or self.centres_um is None:
            raise IhcreqError("This kind of member looks at pixels. Give Tiles their centres_um and read.")
        return self.read(self.centres_um[index], side_um, side_px)


def sample_features(slides: Sequence[Tiles], seed: int) -> NDArray[np.float32]:
    """Some thousands of tiles, as many from each slide, in the order of the slides."""
    random, share = np.random.default_rng(seed), -(-_SAMPLE // len(slides))
    return np.concatenate(
        [tiles.features[random.permutation(len(tiles))[:share]] for tiles in slides], dtype=np.float32
    )


@dataclass(frozen=True, eq=False)
class LabelledSlide:
    tiles: Tiles
    """All its tissue."""
    patient: str
    requested: bool
    foci: Sequence[Tiles] = ()
    """The tiles of each outlined focus. A requested slide without any is learned from as a bag."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Tiles of one class, as (tiles, rows of them) for each slide or focus."""

    groups: Sequence[tuple[Tiles, NDArray[np.intp]]]

    @property
    def count(self) -> int:
        return sum(len(rows) for _, rows in self.groups)

    def draw(self, count: int, random: np.random.Generator) -> list[tuple[Tiles, int]]:
        """Every group is as likely as another, so that a large focus or slide does not drown the small."""
        groups = [self.groups[i] for i in random.integers(len(self.groups), size=count)]
        return [
            (tiles, int(rows[int(at * len(rows))]))
            for (tiles, rows), at in zip(groups, random.random(count), strict=True)
        ]

    def some(self, share: float, random: np.random.Generator) -> "Examples":
        chosen = random.permutation(len(self.groups))[: math.ceil(share * len(self.groups))]
        return Examples([self.groups[i] for i in chosen.tolist()])

    def features(self, most: int, random: np.random.Generator) -> NDArray[np.float32]:
        """Up to `most` different tiles in random order, taken from each group in turn so that none drowns another."""
        turns = np.concatenate([random.permutation(len(rows)) + random.random() for _, rows in self.groups])
        taken = np.zeros(len(turns), bool)
        taken[np.argpartition(turns, min(most, len(turns)) - 1)[:most]] = True
        own = np.split(taken, np.cumsum([len(rows) for _, rows in self.groups])[:-1])
        chosen = [tiles.features[rows[mask]] for (tiles, rows), mask in zip(self.groups, own, strict=True)]
        return random.permutation(np.concatenate(chosen, dtype=np.float32))
