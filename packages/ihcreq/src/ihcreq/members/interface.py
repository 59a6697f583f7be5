"""What an ensemble needs of a kind of member."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ihcreq.slides import Examples, Tiles
from ihcreq.variation import Variation


@dataclass(frozen=True)
class Runtime:
    """Where training happens. None of it changes the result."""

    device: torch.device | str = "cpu"
    checkpoints: Path | None = None
    """Where slow members keep their progress. It must be of one cohort's slides alone."""
    advance: Callable[[float], None] = lambda members: None
    """Told how many members, or what part of one, have just been trained."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    ambiguous: Examples
    certain: Examples
    variation: Variation
    """Of the certain tiles' features."""
    name: str
    """Differs between training sets, so that no checkpoint serves another."""


class MemberKind(Protocol):
    """A frozen dataclass of settings that JSON can hold. A network maps its input to one logit a tile.

    A saved model holds the settings and each network's `state_dict`, which is loaded into what `build` gives.
    """

    name: ClassVar[str]
    folds: ClassVar[int]
    """How many ensembles it is worth training for out-of-fold outputs."""
    needs_pixels: ClassVar[bool]
    """Whether it calls `Tiles.pixels`, so that slides must stay open."""

    def build(self) -> nn.Module: ...

    def train(self, training: TrainingSet, seed: int, runtime: Runtime) -> nn.Module: ...

    def logits(self, networks: Sequence[nn.Module], tiles: Tiles) -> NDArray[np.float64]:
        """(networks, tiles)."""
        ...
