"""Labels and weights as people give them, checked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mil3d.errors import Mil3dError

_MANY_CLASSES = 10


def _one_a_bag(values: Any, count: int, name: str) -> NDArray[Any]:
    """`values` with their own types: NumPy alone would turn a NaN among strings into the string `nan`."""
    given = np.asarray(values, object)
    if given.shape != (count,):
        raise Mil3dError(f"There are {count} bags, but `{name}` has shape {given.shape}. Give one a bag.")
    missing = [index for index, value in enumerate(given) if value is None or str(value).strip() in ("", "nan", "<NA>")]
    if missing:
        raise Mil3dError(
            f"`{name}` is missing for {len(missing)} of the bags, first for bag {missing[0]}. Leave those bags out."
        )
    return np.array(given.tolist())


def checked_numbers(values: Any, count: int, name: str) -> NDArray[np.float64]:
    given = _one_a_bag(values, count, name)
    if given.dtype.kind not in "biuf" or given.ndim != 1 or not np.isfinite(given).all():
        raise Mil3dError(f"`{name}` must be a finite number for each bag, but begins {given[:3].tolist()}.")
    return given.astype(np.float64)


def checked_weights(sample_weight: ArrayLike | None, count: int) -> NDArray[np.float64]:
    weights = np.ones(count) if sample_weight is None else checked_numbers(sample_weight, count, "sample_weight")
    if (weights < 0).any() or not weights.any():
        raise Mil3dError("`sample_weight` must be 0 or more, and above 0 for some bags.")
    return weights


def checked_classes(y: Any, count: int) -> NDArray[Any]:
    labels = _one_a_bag(y, count, "y")
    advice = "Use MILRegressor for a quantity, or MILSurvival for times to an event"
    if labels.ndim != 1:
        raise Mil3dError(f"`y` has several values for each bag, not one class. {advice}.")
    if labels.dtype.kind in "iuf":
        _, sizes = np.unique(labels, return_counts=True)
        # Days and months are whole numbers too. What tells them from classes is that many occur only once.
        if (labels != labels.round()).any() or (len(sizes) > _MANY_CLASSES and (sizes == 1).mean() > 0.1):
            raise Mil3dError(
                f"`y` is continuous: it has {len(sizes)} different numbers for {count} bags. {advice}. "
                "If they are classes, give them as strings."
            )
    return labels


def checked_survival(y: Any, count: int) -> NDArray[np.float64]:
    """(bags, 2): event and time. They are found by those names, or as scikit-survival's two fields in order."""
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    names = list(fields or (y.keys() if hasattr(y, "keys") else ()))
    if {"event", "time"} <= set(names):
        names = ["event", "time"]
    elif len(fields) != 2:
        raise Mil3dError("`y` needs the fields `event` and `time`. Give a structured array, a dict or a DataFrame.")
    event, time = (checked_numbers(y[name], count, name) for name in names)
    if not np.isin(event, (0, 1)).all() or (time < 0).any():
        raise Mil3dError(f"`{names[0]}` must be true for an event and false if censored, and `{names[1]}` 0 or more.")
    return np.column_stack([event, time])
