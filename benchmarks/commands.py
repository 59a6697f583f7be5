"""Time and peak memory of whole commands: triage at ten times the depth, and a slide with 200 mm2 of tissue."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import tifffile

from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.slide import PhantomSlide
from workspace import workspace


def measure(name, *arguments):
    """Through a small parent, since a child starts with the peak memory of the process that made it."""
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command, started = [sys.executable, "-c", script, Path(sys.executable).with_name("pathtool")], time.perf_counter()
    ran = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    print(f"{name:36} {time.perf_counter() - started:6.1f} s {int(ran.stdout) / 1e6:5.2f} GB", flush=True)


def write_large_slide(path):
    """14.2 mm square and all tissue, at 0.5 um a pixel, in JPEG tiles with a level at 2 um."""
    core, side = PhantomSlide(0, ambiguous=False).pixels()[290:546, 256:1792].repeat(2, 0).repeat(2, 1), 111 * 256
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for step in (1, 4):
            pattern, count = np.tile(core, (2, 2, 1))[::step, ::step], -(-side // step // 256)
            corners = ((256 * y % (512 // step), 256 * x % (3072 // step)) for y in range(count) for x in range(count))
            tiff.write(
                (np.ascontiguousarray(pattern[y : y + 256, x : x + 256]) for y, x in corners),
                shape=(side // step, side // step, 3),
                dtype="uint8",
                tile=(256, 256),
                compression="jpeg",
                resolution=(2e4 / step,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(step > 1),
                metadata=None,
            )


with workspace(__doc__) as (folder, _):
    for old in ("demo", "cache", "results", "inputs"):
        shutil.rmtree(folder / old, ignore_errors=True)
    os.environ["PATHTOOL_CACHE"] = str(folder / "cache")
    measure("--help", "--help")
    for job in ("triage", "ihc"):
        measure(f"demo {job}", "demo", job, "--out", folder / "demo")
    for slices in (50, 500):
        path = folder / "inputs" / f"{slices}.ome.zarr"
        PhantomBiopsy(1, 500, 256, 512, 500 / slices).write(path)
        run = ["triage", "run", path, "--model", folder / "demo/triage/model", "--out", folder / "results"]
        measure(f"triage run, {slices} slices", *run)
    measure("triage run, 500 slices, cached", *run, "--overwrite")
    measure("info", "info", path)
    write_large_slide(slide := folder / "inputs" / "large.tiff")
    measure("ihc run, 202 mm2", "ihc", "run", slide, "--model", folder / "demo/ihc/model", "--out", folder / "results")
