"""How quickly the review page shows 5,000 slides, and a volume of 14,500 x 1,000 pixels a slice, in Chromium."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from pathio import Biopsy, identify, open_volume, write_ome_zarr
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.slide import PhantomSlide
from pathtool.results import Input, Settings, SlideResult, VolumeResult
from pathtool.results.kinds import Chosen
from pathtool.results.patch_maps import write_patch_maps
from pathtool.results.profile import Profile
from pathtool.results.result import RESULT_FILE
from pathtool.review.entries import Entries, Entry
from pathtool.triage.sections import write_section
from workspace import workspace

SLICES, SLAB, PIXEL_UM, SLIDES = 48, 16, 0.9, 5000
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
        origin = {"input": Input.of(path, identify(volume.sources)), "settings": Settings(**biopsy.settings())}
    grid = np.indices((SLICES, 4, 51)).reshape(3, -1).T
    write_patch_maps(result, 256, (grid[:, 1:] + 0.5) * 256, slice=grid[:, 0], attention=np.full(len(grid), 1 / 204))
    each = {"risk": 0.5, "own_risk": 0.5, "spread": 0.1, "patches": 204, "grazing": False}
    depths = {"slice": list(range(SLICES)), "depth_um": [z * PIXEL_UM for z in range(SLICES)]}
    Profile(**depths, **{name: [value] * SLICES for name, value in each.items()}).write_in(result)
    chosen = [Chosen(slice=0, depth_um=0, **each)]
    VolumeResult(status="scored", risk=0.5, selected=chosen, slices=SLICES, **origin).write(result / RESULT_FILE)


def write_worklist(folder):
    """Cases of four blocks with two levels each, a fifth of the slides reviewed. The first has an image."""
    PhantomSlide(1, True).write(path := folder / "slide.tiff")
    for number, score in enumerate([1.0, *np.random.default_rng(0).random(SLIDES - 1).round(4)]):
        case, block, name = f"S-{number // 8}", "ABCD"[number // 2 % 4], f"slide-{number}"
        known = Input(path=str(path), fingerprint=f"{number:064}") if number else Input.of(path, identify([path]))
        found = {"decision": "request" if score > 0.8 else "no_request", "score": score, "threshold": 0.8}
        whose = {"patient": f"P{case}", "case": case, "block": block}
        SlideResult(input=known, settings=Settings(mpp=(1, 1)), **found, **whose).write(
            folder / "worklist" / name / RESULT_FILE
        )
        if number % 5 == 1:
            entry = Entry(
                "2027-01-01T00:00:00+00:00", "Ann", name, f"{known.fingerprint}/", "", False, "grade", "", "0"
            )
            Entries(folder / "worklist").add(entry)


def cpu_s(pid):
    """Of a process and all that it has started."""
    process = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:2]) for one in (process, *process.children(recursive=True)))


@contextmanager
def first_view(browser, name, *arguments):
    """A new server, so that nothing is in its memory."""
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.add_init_script("sessionStorage.setItem('reader', 'Benchmark')")
    command, started = [Path(sys.executable).with_name("pathtool"), "review", *arguments], time.perf_counter()
    with page, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address, opened = server.stdout.readline().strip(), time.perf_counter()
            before = [cpu_s(server.pid), cpu_s(None) - cpu_s(server.pid)]
            page.goto(address)
            page.wait_for_function("() => document.querySelector('.row') && document.getElementById('veil').hidden")
            now, served = time.perf_counter(), cpu_s(server.pid)
            print(f"{name:52} {now - opened:.2f} s from opening the page, {now - started:.2f} s from the command")
            spent = f"{served - before[0]:.2f} in the server, {cpu_s(None) - served - before[1]:.2f} in the browser"
            print(f"{'  CPU seconds':52} {spent}, and {before[0]:.2f} to start the server")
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
        write_worklist(folder)
        write_result(folder)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    with first_view(browser, f"A worklist of {SLIDES:,} slides, and its first slide", folder / "worklist"):
        pass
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
