"""A volume's features as CARP3D writes them: `pt_files/<specimen>_<slice>.pt`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pathfeat.errors import PathfeatError

_NAME = re.compile(r"(.+)_(\d+)")
STEP_UM = 0.9
"""The distance between slice numbers in CARP3D's data. The files do not store it."""


@dataclass(frozen=True, eq=False)
class SliceFiles:
    """One specimen's slices. They need not be consecutive."""

    path: Path
    """The folder and the specimen's name. There is no such file."""
    files: dict[int, Path]
    step_um: float

    @cached_property
    def slices(self) -> list[int]:
        return sorted(self.files)

    @property
    def depths_um(self) -> NDArray[np.float64]:
        return np.array(self.slices, np.float64) * self.step_um

    def features(self, index: int) -> NDArray[np.float32]:
        """(patches, variants, width) of the `index`-th slice."""
        file = self.files[self.slices[index]]
        try:
            features: NDArray[np.float32] = torch.load(file, "cpu", weights_only=True).detach().float().numpy()
        except Exception as error:  # Unpickling a damaged file can raise anything.
            raise PathfeatError(f"{file}: is not one whole tensor ({type(error).__name__}). Save it again.") from error
        if features.ndim not in (2, 3) or not np.isfinite(features).all():
            raise PathfeatError(
                f"{file}: must be finite numbers of shape (patches, width) or (patches, variants, width); "
                f"its shape is {features.shape}. Encode that slice again."
            )
        return features if features.ndim == 3 else features[:, np.newaxis]


def find_slice_files(path: Path) -> list[Path]:
    """The .pt files that a path stands for."""
    if path.is_dir():
        return sorted((path / "pt_files").glob("[!.]*.pt")) or sorted(path.glob("[!.]*.pt"))
    return [path] if path.suffix == ".pt" else []


def group_specimens(files: Iterable[Path], step_um: float | None) -> list[SliceFiles]:
    specimens: dict[Path, dict[int, Path]] = defaultdict(dict)
    for file in files:
        name = _NAME.fullmatch(file.stem)
        if name is None or specimens[file.parent / name[1]].setdefault(int(name[2]), file) != file:
            raise PathfeatError(f"{file}: must be the only file named <specimen>_<slice>.pt. Rename or move it.")
    return [SliceFiles(path, found, step_um or STEP_UM) for path, found in specimens.items()]
