"""The records that encoding takes: what features are, and where they are computed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from pathio import WINDOWS, Patching, Tiling, usable_cores
from pathtool.errors import UsageError
from pathtool.files import StrPath
from pathtool.progress import Progress, silent

if TYPE_CHECKING:
    from pathfeat import Encoder, EncoderChoice

PREPROCESSING_VERSION = 2
"""Raise it whenever the same settings would give a patch other pixels. Caches and models of another are not used."""
_MOST_READERS = 32


@dataclass(frozen=True)
class Recipe:
    """All that decides a volume's features."""

    encoder: "EncoderChoice" = "resnet18"
    patching: Patching = field(default_factory=Patching)
    augmentations: int = 0
    weights: Mapping[str, StrPath] = field(default_factory=dict)
    """Local files, by encoder name. The name may be "" if there is one encoder."""

    def __post_init__(self) -> None:
        if not 32 <= self.patching.patch_um <= 1024 or not 0 <= self.augmentations <= 64:
            raise UsageError("--patch-um must be 32 to 1024, and --augmentations 0 to 64.")


@dataclass(frozen=True)
class SlideRecipe:
    """All that decides a slide's features."""

    encoder: "EncoderChoice" = "resnet18"
    tiling: Tiling = WINDOWS
    segmenter: StrPath | None = None
    """The weights of a learned tissue mask."""
    weights: Mapping[str, StrPath] = field(default_factory=dict)


def default_cache() -> Path:
    return Path(os.environ.get("PATHTOOL_CACHE") or platformdirs.user_cache_path("pathtool") / "features")


@dataclass(frozen=True)
class Compute:
    """Where and how work is done."""

    device: str = "auto"
    precision: str = "auto"
    cache: StrPath = field(default_factory=default_cache)
    progress: Progress = silent
    scheduler: str | None = None
    """Dask's: a number of local processes, an address, or a scheduler's .json file."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker's copy shows no progress, and spreads nothing further."""
        return Compute, (self.device, self.precision, Path(self.cache).absolute())

    def load(self, recipe: Recipe | SlideRecipe) -> "Encoder":
        from pathfeat import load_encoder  # Importing torch takes seconds.

        weights = {name or str(recipe.encoder): Path(file) for name, file in recipe.weights.items()}
        cells = recipe.tiling.cells if isinstance(recipe, SlideRecipe) else None
        return load_encoder(recipe.encoder, weights, self.device, self.precision, cells)


def reading_threads(encoder: "Encoder") -> int:
    """One thread outruns a CPU's encoder many times over, and holds least in memory. A GPU needs every core."""
    return 1 if encoder.device.type == "cpu" else min(usable_cores(), _MOST_READERS)
