"""The forms a bag may take, checked and brought to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError

Slice = NDArray[np.float32]
"""(patches, variants, features). Variant 0 is the plain patch."""
Window = list[Slice | None]
"""An odd number of slices, the one of interest in the middle. None is a missing neighbour."""


@dataclass(frozen=True, eq=False)
class Augmented:
    """A slice as (patches, variants, features). Training draws a variant a patch; prediction takes the first."""

    features: ArrayLike


@dataclass(frozen=True, eq=False)
class Located:
    """A slice whose patches have places, which `explain` gives back beside their attention."""

    features: ArrayLike | Augmented
    coordinates: ArrayLike
    """(patches, 2): x and y, in any unit."""


def loaded(bag: Any) -> Any:
    """A bag with each function in it replaced by what it returns."""
    bag = bag() if callable(bag) else bag
    return [item() if callable(item) else item for item in bag] if isinstance(bag, list | tuple) else bag


def coordinates_of(bag: Any, slices: int) -> list[NDArray[Any] | None]:
    """For each slice of a loaded bag's window, its patches' coordinates, or None."""
    items = [*(bag if isinstance(bag, list | tuple) else [bag]), *[None] * slices][:slices]
    return [np.asarray(item.coordinates) if isinstance(item, Located) else None for item in items]


def as_slice(item: Any, name: str, width: int | None = None) -> Slice | None:
    """One slice's features, or None if it has no patches."""
    item = item() if callable(item) else item
    if item is None:
        return None
    if isinstance(item, Located):
        features, shape = as_slice(item.features, name, width), np.shape(item.coordinates)
        if features is not None and shape != (len(features), 2):
            raise Mil3dError(
                f"{name} has {len(features)} patches, but coordinates of shape {shape}. Give x, y for each."
            )
        return features
    source = item.features if isinstance(item, Augmented) else item
    try:
        array = np.asarray(source.detach().float().cpu() if torch.is_tensor(source) else source, np.float32)
    except (TypeError, ValueError) as error:
        raise Mil3dError(f"{name} is not an array of numbers ({error}).") from error
    if array.ndim and len(array) == 0:
        return None
    if array.ndim != 2 + isinstance(item, Augmented) or array.size == 0:
        raise Mil3dError(
            f"{name} has shape {array.shape}. Give (patches, features), or Augmented((patches, variants, features))."
        )
    if width is not None and array.shape[-1] != width:
        raise Mil3dError(f"{name} has {array.shape[-1]} features a patch, but {width} are expected.")
    if not np.isfinite(array).all():
        raise Mil3dError(f"{name} holds NaN or infinity. Remove those patches, or encode them again.")
    return array if array.ndim == 3 else array[:, np.newaxis]


def as_window(bag: Any, name: str, width: int | None = None) -> Window:
    """A bag: a slice, a list of slices with the one of interest at `len // 2`, or a function giving either."""
    bag = bag() if callable(bag) else bag
    if len(getattr(bag, "shape", ())) == 3 and bag.shape[0] > 1 == bag.shape[1]:
        raise Mil3dError(
            f"{name} has shape {tuple(bag.shape)}, which could be slices or variants. "
            "Give list(bag) for slices, or bag[:, 0] for patches."
        )
    window: Window = []
    holds_slices = _holds_slices(bag)
    for position, item in enumerate(bag if holds_slices else [bag]):
        window.append(as_slice(item, f"{name}, slice {position}," if holds_slices else name, width))
        width = next((found.shape[2] for found in window if found is not None), width)
    if len(window) % 2 == 0:
        window.append(None)
    if window[len(window) // 2] is None:
        raise Mil3dError(f"{name} is empty: its slice of interest has no patches. Leave that bag out.")
    return window


def _holds_slices(bag: Any) -> bool:
    if isinstance(bag, list | tuple):
        first = next(iter(bag), None)
        rows_of_numbers = isinstance(first, list | tuple | np.ndarray) and len(first) and np.isscalar(first[0])
        return not rows_of_numbers
    return len(getattr(bag, "shape", ())) == 3


class Bags:
    """Checked windows. Those that the caller loads lazily are loaded, and checked, at every use."""

    def __init__(self, bags: Any, width: int | None = None) -> None:
        self._bags: Sequence[Any] = list(bags) if hasattr(bags, "iloc") or not hasattr(bags, "__getitem__") else bags
        if len(self._bags) == 0:
            raise Mil3dError("There are no bags.")
        self._checked: dict[int, Window] = {}
        first = as_window(self._bags[0], _name(self._bags[0], 0), width)
        self.width: int = next(item.shape[2] for item in first if item is not None)

    def __len__(self) -> int:
        return len(self._bags)

    def __getitem__(self, index: int) -> Window:
        if index in self._checked:
            return self._checked[index]
        bag = self._bags[index]
        window = as_window(bag, _name(bag, index), self.width)
        lazy = callable(bag) or (isinstance(bag, list | tuple) and any(map(callable, bag)))
        if isinstance(self._bags, list | tuple) and not lazy and not isinstance(bag, np.memmap):
            self._checked[index] = window
        return window

    def plain(self, index: int) -> list[NDArray[np.float32] | None]:
        """A bag without its variants."""
        return [None if item is None else item[:, 0] for item in self[index]]

    def with_coordinates(self) -> Iterator[tuple[Window, list[NDArray[Any] | None]]]:
        """Each bag in turn, read once."""
        for index in range(len(self)):
            bag = self._bags[index]
            content = loaded(bag)
            window = as_window(content, _name(bag, index), self.width)
            yield window, coordinates_of(content, len(window))


def _name(bag: Any, index: int) -> str:
    return f"Bag {index} ({bag.path})" if hasattr(bag, "path") else f"Bag {index}"
