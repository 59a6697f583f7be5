"""How fast real tissue changes with depth: the premise of `--search`."""

import numpy as np

from pathfeat import load_encoder
from pathio import open_volume
from workspace import workspace

with workspace(__doc__, stack="consecutive 8-bit slices of one channel, at least 512 px square") as (_, given):
    pixels = open_volume(given.stack).read([0])[0, :, :512, :512]
patches = pixels.reshape(-1, 2, 256, 2, 256).swapaxes(2, 3).reshape(-1, 256, 256, 1).repeat(3, 3)
series = {"pixels": pixels.astype(np.float32), "features": load_encoder().encode(patches).reshape(len(pixels), 4, -1)}
# What all patches share would make any two look alike.
series = {"pixels": series["pixels"] - pixels.mean(), "features": series["features"] - series["features"].mean((0, 1))}
for name, values in series.items():
    unit = values.reshape(len(values), -1) / np.linalg.norm(values.reshape(len(values), -1), axis=1, keepdims=True)
    lags = {lag: np.einsum("ij,ij->i", unit[lag:], unit[:-lag]).mean() for lag in (1, 2, 5, 10, 20, 40)}
    print(name, "correlation by slices apart:", ", ".join(f"{lag}: {value:.2f}" for lag, value in lags.items()))
