"""Lazy bags from the files that TRIDENT and CLAM write, one for each slide."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mil3d.bags import Located
from mil3d.errors import Mil3dError

_SLIDE_ENDINGS = (".svs", ".ndpi", ".mrxs", ".scn", ".czi", ".bif", ".vsi", ".isyntax", ".tif", ".tiff", ".h5", ".pt")


@dataclass(frozen=True)
class FeatureFile:
    """A bag, or one slice of a window, that is read from an `.h5` or `.pt` file at each use."""

    path: Path

    @property
    def name(self) -> str:
        """The slide's."""
        return Path(self.path).stem

    def __call__(self) -> Any:
        try:
            return self._tensor() if Path(self.path).suffix == ".pt" else self._hdf5()
        except (OSError, RuntimeError, EOFError, LookupError, pickle.UnpicklingError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise Mil3dError(
                f"{self.path}: cannot be read ({cause}). Copy it or extract its features again."
            ) from error

    def _tensor(self) -> Any:
        return torch.load(self.path, "cpu", weights_only=True)

    def _hdf5(self) -> Any:
        try:
            import h5py
        except ImportError as error:
            raise Mil3dError(f"{self.path}: reading it needs mil3d's h5 extra. Run: pip install h5py") from error
        with h5py.File(self.path) as file:
            if "features" not in file:
                raise Mil3dError(
                    f"{self.path}: has no `features`, only {list(file)}. Give the folder of features, not of patches."
                )
            return Located(file["features"][()], file["coords"][()]) if "coords" in file else file["features"][()]


def bags_from_folder(folder: str | Path, slides: Iterable[Any] | None = None) -> list[FeatureFile]:
    """A lazy bag for each of `slides`, in that order, so that they match a table's labels; or for every file, by name.

    `folder` holds `<slide>.h5` or `<slide>.pt`, itself or in CLAM's `h5_files` or `pt_files`. An `.h5` file is
    preferred, because it has coordinates.
    """
    folder = Path(folder)
    patterns = ("pt_files/*.pt", "*.pt", "h5_files/*.h5", "*.h5")
    files = {path.stem: path for pattern in patterns for path in folder.glob(pattern) if path.name[0] != "."}
    if not files:
        raise Mil3dError(f"{folder}: has no .h5 or .pt files. Give TRIDENT's features_<encoder> folder, or CLAM's.")
    names = [
        name if name in files else _without_ending(name)
        for name in map(str, sorted(files) if slides is None else slides)
    ]
    if missing := [name for name in names if name not in files]:
        raise Mil3dError(
            f"{folder}: has no file for {len(missing)} of the slides, such as {missing[:3]}. "
            "Extract their features, or leave out them and their labels."
        )
    return [FeatureFile(files[name]) for name in names]


def _without_ending(name: str) -> str:
    """A slide's name may have dots of its own, so only a known ending is taken off."""
    return name.rpartition(".")[0] if name.lower().endswith(_SLIDE_ENDINGS) else name
