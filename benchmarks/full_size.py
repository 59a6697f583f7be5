"""Inputs of real size, made quickly by repeating a small phantom."""

import shutil
from functools import cache

import numpy as np
import tifffile
import zarr

from pathio import write_ome_zarr
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.slide import PhantomSlide

SLAB = 16


def write_wide_volume(path, slices):
    """14,500 x 1,000 a slice, two thirds of it tissue (152 patches). Each slab's files are copies of the first's."""
    phantom = PhantomBiopsy(0, 400, 1000, 1216)
    medium = np.tile(phantom.plane(0), 4)[..., : 14_500 - 8 * 1216]

    @cache
    def plane(z):
        return np.concatenate([np.tile(phantom.plane(200 + z), 8), medium], axis=2)

    write_ome_zarr(path, lambda z: plane(z % 4), SLAB, (1, 1, 1), ["nuclear", "eosin"])
    zarr.open_array(path / "0", mode="r+").resize((2, slices, 1000, 14_500))
    for channel in (path / "0" / "c").iterdir():
        for slab in range(1, -(-slices // SLAB)):
            shutil.copytree(channel / "0", channel / str(slab))


def write_large_slide(path, side_mm=14.2, mpp=0.5):
    """A square that is all tissue, in JPEG tiles, with a level a quarter the size."""
    scale = round(1 / mpp)
    core = PhantomSlide(0, ambiguous=False).pixels()[290:546, 256:1792].repeat(scale, 0).repeat(scale, 1)
    side = round(side_mm * 1000 / mpp / 256) * 256
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for step in (1, 4):
            pattern, count = np.tile(core, (5, 2, 1))[::step, ::step], -(-side // step // 256)
            rows, columns = (size // step for size in core.shape[:2])
            corners = ((256 * y % rows, 256 * x % columns) for y in range(count) for x in range(count))
            tiff.write(
                (np.ascontiguousarray(pattern[y : y + 256, x : x + 256]) for y, x in corners),
                shape=(side // step, side // step, 3),
                dtype="uint8",
                tile=(256, 256),
                compression="jpeg",
                resolution=(1e4 / mpp / step,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(step > 1),
                metadata=None,
            )
