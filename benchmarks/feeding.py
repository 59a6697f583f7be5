"""Reading, tissue and normalisation alone, against reading patch by patch; on one core, and on all."""

import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import openslide
import zarr

from full_size import SLAB, write_large_slide, write_wide_volume
from pathio import (
    WINDOWS,
    Biopsy,
    Patching,
    ReadOptions,
    SlideTiles,
    Tiling,
    cut_biopsy,
    find_tissue,
    open_slide,
    open_volume,
    usable_cores,
)
from workspace import timed, workspace


def show(name, work):
    started = time.process_time()
    count, seconds = timed(work)
    cpu_seconds = time.process_time() - started
    print(f"  {name:52} {count / seconds:6.0f} patches a second, {count / cpu_seconds:6.0f} a CPU-second", flush=True)


def volume(path):
    biopsy = Biopsy(open_volume(path), ReadOptions((1, 1, 1)))
    return sum(len(cut.pixels) for _, cut in cut_biopsy(biopsy, range(biopsy.n_slices), Patching(), usable_cores()))


def slide(path, tiling):
    tiles = SlideTiles(opened := open_slide(path), find_tissue(opened), tiling)
    return sum(len(row.columns) for row in tiles.read_rows(range(len(tiles.share)), usable_cores()))


def measure(folder):
    print(f"{usable_cores()} cores")
    show("OME-Zarr (LZ4)", lambda: volume(folder / "v.ome.zarr"))
    plain = zarr.open_array(folder / "v.ome.zarr/0")
    show("  zarr, plane by plane, pixels only", lambda: 152 * len([plain[:, z].shape for z in range(2)]))
    show("BigDataViewer (gzip)", lambda: volume(folder / "v.h5"))
    with h5py.File(folder / "v.h5") as file:
        show(
            "  h5py, slab by slab, pixels only", lambda: 76 * sum(len(s["0/cells"][:]) for s in file["t00000"].values())
        )
    for mpp in (1.0, 0.5):
        show(f"JPEG slide, {mpp} um a pixel", lambda mpp=mpp: slide(folder / f"{mpp}.tiff", Tiling()))
        show("  the same, on each piece's own grid", lambda mpp=mpp: slide(folder / f"{mpp}.tiff", WINDOWS))
        whole, side = openslide.OpenSlide(folder / f"{mpp}.tiff"), round(256 / mpp)
        tiles = (whole.read_region((side * x, side * y), 0, (side, side)) for y in range(10) for x in range(39))
        show("  OpenSlide, tile by tile, pixels only", lambda tiles=tiles: sum(1 for t in tiles if t.convert("RGB")))


if folder := os.environ.get("FEEDING_INPUTS"):
    measure(Path(folder))
    sys.exit()
with workspace(__doc__) as (folder, _):
    if not (folder / "0.5.tiff").exists():
        write_wide_volume(folder / "v.ome.zarr", 6 * SLAB)
        with h5py.File(folder / "v.h5", "w") as file:
            for channel, pixels in enumerate(zarr.open_array(folder / "v.ome.zarr/0")[:, :SLAB]):
                settings = {"chunks": (16, 128, 128), "compression": "gzip", "compression_opts": 1}
                file.create_dataset(f"t00000/s0{channel}/0/cells", data=pixels.view(np.int16), **settings)
        for mpp in (1.0, 0.5):
            write_large_slide(folder / f"{mpp}.tiff", 10, mpp)
    cores = sorted(os.sched_getaffinity(0))
    for count in (1, len(cores)):
        os.sched_setaffinity(0, cores[:count])  # Libraries size their pools at import, hence a new process.
        subprocess.run([sys.executable, __file__], env=os.environ | {"FEEDING_INPUTS": str(folder)}, check=True)
