"""The settings that decide how a slide is cut into tiles, and which windows are scored."""

import math
from dataclasses import dataclass

from pathio.errors import PathioError

_MOST_CELLS = 8


@dataclass(frozen=True)
class Tiling:
    """The defaults are the plain grid that other tools cut. `WINDOWS` is the better one to train on."""

    tile_um: float = 256.0
    """The side of what the encoder sees at once. Tiles never overlap."""
    normalise_stain: bool = False
    window_um: float | None = None
    """The side of what is scored. None is a tile's."""
    stride_um: float | None = None
    """The step between windows, and the side of the cells that they are pooled from. None is a tile's."""
    follow_tissue: bool = False
    """Lay a grid on each piece of tissue, turn each tile upright, and paint all but the piece as white glass."""
    balance_stain: bool = False
    """With `follow_tissue`, scale each piece's optical densities to a standard mean. `normalise_stain` overrules it."""

    def __post_init__(self) -> None:
        cells, across = self.tile_um / (self.step_um or math.nan), self.side_um / (self.step_um or math.nan)
        if not all(1 <= n <= _MOST_CELLS and math.isclose(n, round(n)) for n in (cells, across)):
            raise PathioError(
                f"Tiles of {self.tile_um:g} um and windows of {self.side_um:g} um must each be 1 to {_MOST_CELLS} "
                f"whole strides of {self.step_um:g} um. Change `stride_um` or `window_um`."
            )

    @property
    def side_um(self) -> float:
        return self.tile_um if self.window_um is None else self.window_um

    @property
    def step_um(self) -> float:
        return self.tile_um if self.stride_um is None else self.stride_um

    @property
    def cells(self) -> int | None:
        """How many lie along a tile's side. None if a tile is one vector."""
        return cells if (cells := round(self.tile_um / self.step_um)) > 1 else None


WINDOWS = Tiling(window_um=192.0, stride_um=64.0, follow_tissue=True, balance_stain=True)
