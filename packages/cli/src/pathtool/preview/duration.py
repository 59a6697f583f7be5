"""How long encoding would take, which is nearly all of training and running."""

import time

import numpy as np

GPU_PATCHES_A_SECOND = 3_000
"""Reading sets the pace there."""
_FLOPS_A_PATCH = 3.2e9
"""The default encoder takes as long over a patch as a matrix product of this many operations."""
_SIDE = 1024


def cpu_patches_a_second() -> float:
    """For the default encoder on this machine, from a tenth of a second of arithmetic."""
    matrix, seconds = np.ones((_SIDE, _SIDE), np.float32), []
    for _ in range(5):
        started = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - started)
    return 2 * _SIDE**3 / min(seconds) / _FLOPS_A_PATCH


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"about {seconds / length:.0f} {unit}"
    return "about a minute" if seconds > 40 else "under a minute"
