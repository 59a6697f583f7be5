"""Time and peak memory of every command, at one size and at ten times it."""

import json
import os
import shutil

import timm
from safetensors.torch import save_file

from full_size import write_large_slide, write_wide_volume
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.cohort import PhantomCohort
from pathtool.phantom.slide import write_slide_cohort
from workspace import measure, workspace


def with_the_real_encoder(folder):
    measure("--help", "--help")
    measure("demo", "demo", "--out", folder / "demo")
    measure("preview, 46 small slides", "preview", folder / "demo/ihc/slides", "--out", folder / "preview")
    measure("info", "info", folder / "demo/triage/volumes/unseen.ome.zarr")
    for name in ("watch", "orders", "status", "monitor"):
        more = {"watch": ["--once"], "monitor": ["--out", folder / "monitoring"]}.get(name, [])
        measure(f"ihc {name}", "ihc", name, folder / "demo/ihc/site.toml", *more)
    measure("ihc impact", *"ihc impact --positives 3 --negatives 5 --sensitivity 1 --false-positive-rate 0".split())  # noqa: SIM905
    for side_mm in (4.6, 14.2):
        write_large_slide(slide := folder / f"{side_mm}.tiff", side_mm)
        measure(f"preview, {side_mm**2:.0f} mm2", "preview", slide, "--out", folder / "preview")
        run = ["ihc", "run", slide, "--model", folder / "demo/ihc/model", "--out", folder / "decisions"]
        measure(f"ihc run, {side_mm**2:.0f} mm2", *run)
    write_wide_volume(volume := folder / "full.ome.zarr", 720)
    run = ["triage", "run", volume, "--model", folder / "demo/triage/model", "--out", folder / "searched", "--search"]
    measure("triage run --search, 14,500 x 1,000 x 720", *run)
    print(f"  {json.loads((folder / 'searched/full/result.json').read_bytes())['slices_read']} slices read")
    measure("  the same, from cached features", *run, "--overwrite")
    measure("preview, 14,500 x 1,000 x 720", "preview", volume, "--out", folder / "preview")
    shutil.rmtree(volume)


def without_encoding(folder):
    """A trivial encoder shows what all the rest costs."""
    save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), file := folder / "tiny.safetensors")
    tiny = ["--encoder", "test_resnet", "--weights", file]
    for patients in (12, 120):
        cohort = folder / f"cohort-{patients}"
        tables = {
            "triage": PhantomCohort(patients, 2 * patients, PhantomBiopsy(0, 200, 256, 512, 20)).write(cohort),
            "ihc": write_slide_cohort(cohort, patients),
        }
        for job, table in tables.items():
            for step in ("train", "evaluate"):
                measure(f"{job} {step}, {patients} patients", job, step, table, "--out", cohort / job / step, *tiny)
    for slices in (72, 720):
        write_wide_volume(volume := folder / "wide.ome.zarr", slices)
        size, out = f"14,500 x 1,000 x {slices}", folder / f"out-{slices}"
        run = ["triage", "run", volume, "--model", cohort / "triage/train", "--overwrite", "--out", out / "results"]
        measure(f"triage sections, {size}", "triage", "sections", volume, "--out", out / "sections")
        measure(f"triage run, {size}", *run)
        measure("  the same, from cached features", *run)
        shutil.rmtree(volume)
    for slices in (16, 160):
        write_wide_volume(volume, slices)
        measure(f"convert, {slices} slices", "convert", volume, folder / "copy.ome.zarr", "--overwrite")
        shutil.rmtree(volume)


with workspace(__doc__ + " It needs 30 GB of temporary disk.") as (place, _):
    shutil.rmtree(work := place / "commands", ignore_errors=True)
    work.mkdir()
    os.environ["PATHTOOL_CACHE"] = str(work / "cache")
    with_the_real_encoder(work)
    without_encoding(work)
