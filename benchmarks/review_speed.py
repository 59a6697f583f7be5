"""How quickly the review page shows a full-width volume (14,500 x 1,000 pixels a slice), timed in Chromium."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from pathio import Biopsy, open_volume, stamp, write_ome_zarr
from pathtool.batch.patch_maps import write_patch_maps
from pathtool.batch.results import RESULT_FILE, provenance
from pathtool.files import write_json
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.tables.write import write_csv
from pathtool.triage.sections import write_section
from workspace import workspace

SLICES, SLAB, PIXEL_UM = 48, 16, 0.9
# From the key to the first frame after the new slice has replaced the old.
PRESS = """(key) => new Promise((done) => {
    const start = performance.now();
    const watch = new MutationObserver(() => {
        watch.disconnect();
        requestAnimationFrame(() => done(performance.now() - start));
    });
    watch.observe(document.getElementById("map"), { attributeFilter: ["data-slice"] });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def write_result(folder):
    """A result as `triage run` writes it. Its scores are placeholders, since they cost the page nothing."""
    path, result = folder / "wide.ome.zarr", folder / "results" / "wide"
    plane = cache(lambda z: np.tile(PhantomBiopsy(1, 400, 1000, 1450).plane(200 + z), (1, 1, 10)))
    shutil.rmtree(path, ignore_errors=True)
    write_ome_zarr(path, lambda z: plane(z % 4), SLICES, (PIXEL_UM,) * 3, ["nuclear", "eosin"])
    with open_volume(path) as volume:
        biopsy = Biopsy(volume)
        write_section(result / "sections", next(biopsy.sections([0])))
        origin = provenance("triage", path, stamp(volume.sources), "none", biopsy.settings())
    grid = np.indices((SLICES, 4, 51)).reshape(3, -1).T
    write_patch_maps(result, 256, grid[:, 1:], slice=grid[:, 0], attention=np.full(len(grid), 1 / 204))
    rows = [(z, z * PIXEL_UM, 0.5, 204, 0.1) for z in range(SLICES)]
    write_csv(result / "profile.csv", ("slice", "depth_um", "risk", "patches", "spread"), rows)
    chosen = [{"slice": 0, "depth_um": 0, "risk": 0.5}]
    write_json(result / RESULT_FILE, origin | {"status": "scored", "warnings": [], "risk": 0.5, "selected": chosen})


@contextmanager
def first_view(browser, name, *arguments):
    """A new server, so that nothing is in its memory."""
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.add_init_script("sessionStorage.setItem('reader', 'Benchmark')")
    command, started = [Path(sys.executable).with_name("pathtool"), "review", *arguments], time.perf_counter()
    with page, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address, opened = server.stdout.readline().strip(), time.perf_counter()
            page.goto(address)
            page.wait_for_function("() => document.getElementById('map').dataset.slice")
            now = time.perf_counter()
            print(f"{name:52} {now - opened:.2f} s from opening the page, {now - started:.2f} s from the command")
            yield page
        finally:
            server.terminate()


def press(page, name, keys, pause_ms=0):
    times = []
    for key in keys:
        page.wait_for_timeout(pause_ms)
        times.append(page.evaluate(PRESS, key))
    if name:
        print(f"{name:52} median {np.median(times):4.0f} ms, slowest {max(times):4.0f} ms of {len(times)}", flush=True)


with workspace(__doc__) as (folder, _), sync_playwright() as playwright:
    if not (folder / "results" / "wide" / RESULT_FILE).exists():
        write_result(folder)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for view, zooms in (("whole width", 0), ("full resolution", 3)):
        with first_view(browser, "First view", folder / "results") as page:
            for _ in range(zooms):
                page.keyboard.press("+")
                page.wait_for_timeout(600)
            press(page, None, ["ArrowDown"])  # Waits for the slab.
            press(page, f"Next slice, {view}, without a pause", ["ArrowDown"] * (SLAB - 2))
            press(page, None, ["ArrowDown"])
            press(page, f"Next slice, {view}, three a second", ["ArrowDown"] * (SLAB - 1), 300)
    with first_view(browser, "First view, blind (no saved section is used)", folder / "results", "--blind") as page:
        press(page, "The slice after that, while its slab is read", ["ArrowDown"])
        press(page, "Ten slices on, in a slab that is not read", ["PageDown"], 1000)
        press(page, None, ["ArrowDown"])
        press(page, "Ten slices on, in a slab that is read", ["PageDown"], 1000)
