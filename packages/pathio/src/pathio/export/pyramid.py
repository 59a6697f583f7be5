"""An RGB image as a tiled, pyramidal TIFF that OpenSlide and QuPath open."""

from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

_TILE_PX = 256


def write_pyramid(path: str | Path, rgb: NDArray[np.uint8], pixel_um: float) -> None:
    """Write losslessly, halving until the image fits a tile or two."""
    with tifffile.TiffWriter(path, bigtiff=rgb.nbytes > 1 << 31) as tiff:
        level = rgb
        while True:
            per_cm = 1e4 / pixel_um * level.shape[1] / rgb.shape[1]
            tiff.write(
                level,
                tile=(_TILE_PX, _TILE_PX),
                photometric="rgb",
                compression="zlib",
                compressionargs={"level": 1},
                predictor=True,
                resolution=(per_cm, per_cm),
                resolutionunit="CENTIMETER",
                subfiletype=0 if level is rgb else 1,
                metadata=None,
            )
            if max(level.shape) <= _TILE_PX or min(level.shape[:2]) < 2:
                return
            half = (level.shape[1] // 2, level.shape[0] // 2)
            level = np.asarray(cv2.resize(level, half, interpolation=cv2.INTER_AREA), np.uint8)
