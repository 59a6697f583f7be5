"""`pathtool review` as a pathologist meets it: the real command, in headless Chromium."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import pathtool as api
from ihcreq.orders import Judgement
from pathio import Biopsy, identify, open_slide, open_volume, read_annotations
from pathtool.files import write_json
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.slide import PhantomSlide
from pathtool.results import Input, Settings, SlideResult
from pathtool.results.patch_maps import read_patch_maps, write_patch_maps
from pathtool.site.desk import OrderDesk
from pathtool.site.watcher import watch

RECEIVERS = Path(__file__).parent / "receivers"
SITE = """
mode = "approve"
results = "results"
panel.code = "PIN4"
model.folder = "model"
scanner = [{ name = "one", folder = "scans" }]
watch = { settle_seconds = 0, poll_seconds = 0.01 }
export = { file = "export.csv", settle_seconds = 0 }
identity.name_pattern = '(?P<slide>C[^_]+)(_.*)?'
output = { kind = "drop", folder = "outbox", provider = "Lab" }
"""
# In every frame from now on, how opaque the tiles on show are.
WATCH_FRAMES = """() => {
    window.frames_seen = [];
    const look = () => {
        const shown = [...document.querySelectorAll(".leaflet-tile")]
            .filter((tile) => tile.checkVisibility({ visibilityProperty: true }));
        const opacity = (node) => (node.id === "map" ? 1 : getComputedStyle(node).opacity * opacity(node.parentNode));
        frames_seen.push(Math.max(0, ...shown.map(opacity)));
        requestAnimationFrame(look);
    };
    look();
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def serve(tmp_path):
    """Starts the command, and afterwards checks that it stayed light and met no error."""
    command = [Path(sys.executable).with_name("pathtool"), "review"]
    with ExitStack() as stack:
        log, traced = stack.enter_context((tmp_path / "log").open("w")), os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}

        def start(*arguments):
            server = subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, stderr=log, text=True, env=traced)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server, server.stdout.readline().strip()

        yield start
    told = (tmp_path / "log").read_text()
    imported = {line.split("|")[-1].strip() for line in told.splitlines()}
    assert "flask" in imported
    assert not imported & {"torch", "sklearn", "matplotlib", "django"}
    assert "Traceback" not in told


@pytest.fixture
def visit(browser):
    """Opens a tab, and afterwards checks that no tab met an error or asked anything of another address."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:

        def open_tab(address, reader="Ann"):
            page = context.new_page()
            page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("request", lambda asked: asked.url.startswith((address, "data:")) or faults.append(asked.url))
            page.goto(address)
            page.get_by_label("Your name").fill(reader)
            page.keyboard.press("Enter")
            expect(page.locator("#reader")).to_have_text(reader)
            return page

        yield open_tab
    assert faults == []


def at_slice(page, index):
    expect(page.locator("#map")).to_have_attribute("data-slice", str(index))


def saved(page, key, words):
    page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text(words)


def exported(page, results):
    page.get_by_text("Export for training").click()
    expect(page.locator("dialog")).to_contain_text("To train on")
    (folder,) = (results / "review-exports").iterdir()
    return folder


def view_of(page):
    """Where the image lies on the screen, and how large."""
    return page.locator(".leaflet-image-layer").bounding_box()


def review_and_retrain(serve, visit, pathtool, rows, results, table, *training):
    result = json.loads((results / "unseen/result.json").read_text())
    first, last = result["selected"][0]["slice"], result["slices"] - 1
    step, key = (1, "ArrowDown") if first < last / 2 else (-1, "ArrowUp")
    server, address = serve(results, "--table", table)
    page = visit(address, "<b>Ann</b>")
    at_slice(page, first)
    expect(page.locator(".leaflet-image-layer")).to_be_visible()
    whole = view_of(page)
    page.keyboard.press("t")
    expect(page.locator(".leaflet-tooltip")).to_contain_text("Patch 1")
    page.wait_for_timeout(700)
    assert (close := view_of(page)) != pytest.approx(whole, abs=20)

    page.keyboard.press(key)
    at_slice(page, first + step)
    page.locator("#map").hover()
    page.mouse.wheel(0, -100 * step)
    at_slice(page, first)
    page.locator("#profile").click(position={"x": page.locator("#profile").bounding_box()["width"] - 5, "y": 80})
    at_slice(page, last)
    page.keyboard.press("c")
    at_slice(page, first)
    assert view_of(page) == pytest.approx(close, abs=2)

    saved(page, "1", f"Slice {first}: High risk")
    saved(page, "a", "You agree")
    page.get_by_label("Patient", exact=True).fill("new 1")
    saved(page, "Enter", "Patient new 1")
    other = visit(address, "Bo")
    expect(other.locator("#panel")).to_contain_text("High risk · <b>Ann</b>")
    other.keyboard.press(key)
    at_slice(other, first + step)
    saved(other, "0", "Low risk")
    page.close()
    other.close()
    server.kill()

    page = visit(serve(results, "--table", table)[1])
    expect(page.locator("#worklist")).to_contain_text("Reviewed")
    labels = exported(page, results) / "labels.csv"
    new = [(row["patient"], int(row["slice"]), row["label"], row["reader"]) for row in rows(labels)[len(rows(table)) :]]
    assert new == [("new 1", first, "1", "<b>Ann</b>"), ("new 1", first + step, "0", "Bo")]
    ran = pathtool("triage", "train", labels, "--out", results.parent / "retrained", *training)
    assert f"Trained on {len(rows(table)) + 2} slices" in ran.out, ran.err


def test_a_volume_is_reviewed_and_a_model_retrained(serve, visit, pathtool, rows, biopsies, tiny, tmp_path):
    PhantomBiopsy(99, 200, 256, 512, 20).write(volume := tmp_path / "unseen.ome.zarr")
    pathtool("triage", "run", volume, "--model", biopsies / "model", "--out", tmp_path / "results")
    table, training = biopsies / "labels.csv", [*tiny, "--hidden", 8, "--epochs", 2]
    review_and_retrain(serve, visit, pathtool, rows, tmp_path / "results", table, *training)


def test_the_demo_is_reviewed_and_a_model_retrained(serve, visit, pathtool, rows, demo, tmp_path):
    results = shutil.copytree(demo / "triage/results", tmp_path / "results")
    review_and_retrain(serve, visit, pathtool, rows, results, demo / "triage/labels.csv", "--cache", demo / "cache")


def test_a_volume_of_several_slabs_is_steady_and_its_core_leads_to_the_spot(serve, visit, biopsies, tmp_path):
    PhantomBiopsy(4, 200, 256, 1024, 5).write(volume := tmp_path / "deep.ome.zarr")
    (tmp_path / "volumes.csv").write_text("patient,volume\nP1,deep.ome.zarr\n")
    result = api.run_triage(tmp_path / "volumes.csv", biopsies / "model", tmp_path / "results").done["deep"]
    page = visit(serve(tmp_path / "results")[1])
    at_slice(page, result.selected[0].slice)

    def click_core(holder, along, index):
        box = page.locator(f"{holder} image").bounding_box()
        page.mouse.click(box["x"] + along * box["width"], box["y"] + (index + 0.5) / 40 * box["height"])
        at_slice(page, index)

    click_core("#core", 0.6, 14)
    page.wait_for_timeout(700)
    stage, image, patches = page.locator("#map").bounding_box(), view_of(page), read_patch_maps(result.folder, 14)
    assert (stage["x"] + stage["width"] / 2 - image["x"]) / image["width"] * 1024 == pytest.approx(640, abs=8)
    assert 640 in patches["x_um"]

    page.evaluate(WATCH_FRAMES)
    with open_volume(volume) as opened:
        assert opened.chunks[0] == 16
        for key, index in (("ArrowDown", 15), ("ArrowDown", 16), ("PageDown", 26), ("PageDown", 36), ("PageUp", 26)):
            page.keyboard.press(key)
            at_slice(page, index)
            source = page.locator(".leaflet-tile[src$='/0/0/1.jpg']").evaluate("tile => tile.src")
            tile = np.asarray(Image.open(io.BytesIO(page.request.get(source).body())))[:256].astype(int)
            sections = Biopsy(opened).sections([index - 1, index, index + 1])
            assert np.argmin([np.abs(tile - section.false_colour()[:, 512:]).mean() for section in sections]) == 1
    assert set(page.evaluate("frames_seen")) == {1}

    page.get_by_role("button", name="High risk").dblclick()
    expect(page.locator("#toast")).to_contain_text("Slice 26: High risk")
    saved(page, "a", "You agree")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Agree A", exact=True)).to_have_attribute("aria-pressed", "false")
    saved(page, "0", "Low risk")
    saved(page, "Control+z", "Undone: Slice 26: Low risk")
    expect(page.get_by_role("button", name="High risk")).to_have_attribute("aria-pressed", "true")

    page.keyboard.press("s")
    expect(page.locator("#title")).to_have_text("Patient P1")
    click_core("#sheet", 0.1, 30)


def draw(page, left_um, top_um, side_um=128):
    """Round a square on a phantom slide, which is 2,048 um wide and has one pixel to each."""
    box = page.locator("#map").bounding_box()
    scale = (box["width"] - 24) / 2048
    x, y = box["x"] + 12 + left_um * scale, box["y"] + box["height"] / 2 + (top_um - 384) * scale
    page.mouse.move(x, y)
    page.mouse.down()
    for right, down in ((1, 0), (1, 1), (0, 1)):
        page.mouse.move(x + right * side_um * scale, y + down * side_um * scale)
    page.mouse.up()


def test_raw_slides_are_labelled_and_nothing_unsaved_passes_for_saved(serve, visit, rows, slide, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    for name in ("patient-01.tiff", "patient-02.tiff"):
        slide(scans / name)
    page = visit(serve(scans)[1])
    page.get_by_role("button", name="Needs IHC").dblclick()
    expect(page.locator("#worklist")).to_contain_text("Reviewed")

    held = []
    page.route("**/entries", lambda route: held.append(route))  # A slow disk.
    page.keyboard.press("m")
    for left in (300, 700, 1100, 1500):
        draw(page, left, 300)
    expect(page.locator(".finding")).to_contain_text(["saving"] * 4)
    held[0].abort()
    page.unroute("**/entries")
    expect(page.locator(".finding")).to_contain_text(["accepted"] * 3 + ["not saved"])
    page.get_by_text("Try again").click()
    expect(page.locator(".finding")).to_contain_text(["accepted"] * 4)
    page.get_by_label("Reason").select_option("5")
    expect(page.locator("#panel")).to_contain_text("reason 5")
    saved(page, "x", "removed")
    saved(page, "z", "Undone")

    patient = page.get_by_label("Patient", exact=True)
    patient.fill("n/a")
    patient.press("Enter")
    expect(patient).to_have_attribute("aria-invalid", "true")
    page.keyboard.press("n")
    expect(page.locator("#title")).to_have_text("patient-02")
    expect(page.locator("#unsaved")).to_contain_text("Not saved: patient-01, Patient n/a")
    page.keyboard.press("p")
    expect(patient).to_have_value("n/a")
    patient.fill("P1")
    saved(page, "Enter", "Patient P1")
    expect(page.locator("#unsaved")).to_be_empty()

    manifest = exported(page, scans) / "manifest.csv"
    (row,) = rows(manifest)
    drawn = sorted(read_annotations(manifest.parent / row["annotations"]), key=lambda focus: focus.geometry.bounds)
    assert (row["patient"], row["ihc_requested"], drawn[-1].label) == ("P1", "1", "Reason 5")
    expected = [(left, 300, left + 128, 428) for left in (300, 700, 1100, 1500)]
    np.testing.assert_allclose([focus.geometry.bounds for focus in drawn], expected, atol=5)


class Judge:
    """Stands in for a model, and asks for IHC on every second level. Like version 1, it names no patient."""

    sha256 = "ab" * 32

    def properties(self, path):
        with open_slide(path):
            return {}

    def why_not_automatic(self):
        return None

    def judge(self, path, folder, mpp, who):
        found = {"decision": "request", "score": 0.9} if who.level == "2" else {"decision": "no_request", "score": 0.1}
        found |= {"threshold": 0.5, "model_sha256": self.sha256}
        focus = {"probability": 0.9, "uncertainty": 0, "tiles": 1, "x": 0, "y": 256, "width": 256, "height": 256}
        outline = shapely.geometry.mapping(shapely.box(0, 256, 256, 512))
        write_json(folder / "foci.geojson", {"features": [{"geometry": outline}]})
        write_patch_maps(folder, 256, np.array([[384.0, 128]]), probability=[0.9], uncertainty=[0])
        known = {"input": Input.of(path, identify([path])), "settings": Settings(mpp=(1, 1))}
        SlideResult(foci=[focus], **known, **found).write(folder / "result.json")
        return Judgement(**found, expected_rate=0.5, unfamiliar_share=0)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    PhantomSlide(1, True).write(path := tmp_path_factory.mktemp("slide") / "slide.tiff")
    return lambda copy: copy.write_bytes(path.read_bytes() + copy.name.encode())


@pytest.fixture(scope="module")
def site(tmp_path_factory, slide):
    """Five cases, each with an order. C1 also has another level, a broken scan, and a slide that never came."""
    folder, scans = tmp_path_factory.mktemp("site"), ["C1-A-1", *(f"C{case}-A-2" for case in "12345")]
    for name in ("scans", "outbox"):
        (folder / name).mkdir()
    for name in (*scans, "C9-A-1"):
        slide(folder / f"scans/{name}.tiff")
    (folder / "scans/C1-B-1.tiff").write_text("not a TIFF")
    listed = [f"{name},P{name[1]},{name.replace('-', ',')},H&E\n" for name in (*scans, "C1-B-1", "C1-D-1")]
    (folder / "export.csv").write_text("".join(["slide,patient,case,block,level,stain\n", *listed]))
    (folder / "site.toml").write_text(SITE)
    watch(folder / "site.toml", True, lambda _: Judge())
    return folder / "site.toml"


@contextmanager
def sending_to(site, output):
    site.write_text(SITE.replace('kind = "drop", folder = "outbox"', output))
    try:
        yield
    finally:
        site.write_text(SITE)


def state_of(site, case):
    return next((order.state, order.released_by) for order in OrderDesk(site).orders() if order.case == case)


def open_order(page, case):
    page.get_by_role("button", name="Orders").click()
    page.locator(".row", has_text=f"{case} · A").click()


def release(page):
    page.get_by_text("Release…").click()
    page.get_by_label("I have checked").check()
    page.get_by_text("Release the order").click()


def test_a_case_is_read_and_its_order_released(serve, visit, rows, site):
    page = visit(serve(site.parent / "results", "--site", site)[1])
    page.get_by_label("Search").fill("c9")
    expect(page.locator(".row")).to_have_text(["C9-A-1.tiffHeld"])
    page.get_by_label("Search").fill("p1")
    page.locator(".case").click()
    expect(page.locator("#sheet h2")).to_contain_text(["Block AIHC requested · order awaiting", "Block B", "Block D"])
    expect(page.locator(".told")).to_contain_text(["copy or export it again", "no scan of it has come"])
    page.locator(".card", has_text="Level 1 · C1-A-1").click()
    expect(page.get_by_label("Patient", exact=True)).to_have_value("P1")
    expect(page.locator("[data-order]")).to_contain_text("Awaiting · PIN4 · patient P1 · case C1 · block A · level 2")
    expect(page.get_by_text("Release…")).to_have_count(0)
    page.get_by_text("Open its evidence").click()
    expect(page.locator("#title")).to_contain_text("C1-A-2")
    expect(page.get_by_role("button", name="Needs IHC")).to_be_enabled()
    bar, um_a_pixel = page.locator(".scale div"), 2048 / view_of(page)["width"]
    assert bar.bounding_box()["width"] * um_a_pixel == pytest.approx(float(bar.inner_text().split()[0]), rel=0.04)
    page.keyboard.press("t")
    saved(page, "y", "Focus 1: accepted")
    saved(page, "a", "Needs IHC")

    waiting = int(page.locator("#tabs .tag").inner_text())
    page.get_by_text("Release…").click()
    page.get_by_text("Release the order").click()
    assert state_of(site, "C1") == ("awaiting_approval", None)
    page.get_by_label("I have checked").check()
    page.get_by_text("Release the order").click()
    expect(page.locator("#toast")).to_have_text("The order is sent")
    expect(page.locator("#tabs .tag")).to_have_text(str(waiting - 1))
    assert state_of(site, "C1") == ("sent", "Ann")
    page.get_by_text("Cancel…").click()
    page.get_by_label("Why").fill("Benign on review")
    page.get_by_text("Cancel the order").click()
    expect(page.locator("#toast")).to_contain_text("cancelled")
    assert len(list((site.parent / "outbox").glob("*.hl7"))) == 2
    row = rows(exported(page, site.parent / "results") / "manifest.csv")[-1]
    assert (row["patient"], row["case"], row["block"], row["ihc_requested"]) == ("P1", "C1", "A", "1")


def test_an_order_whose_image_cannot_be_shown_is_released_only_after_a_warning(serve, visit, site):
    (result,) = (site.parent / "results").glob("C2-*/result.json")
    result.write_text("{")
    page = visit(serve(site.parent / "results", "--site", site)[1])
    open_order(page, "C2")
    expect(page.locator("#veil")).to_have_text("There is no image to show.")
    release(page)
    expect(page.locator("dialog")).to_contain_text("you have not seen its evidence")
    order, scan = page.locator("[data-order]").get_attribute("data-order"), page.url.replace("#", "api/scans/")
    unwarned = page.request.post(f"{scan}/orders", data={"reader": "Ann", "order": order, "action": "release"})
    assert (unwarned.status, state_of(site, "C2")) == (400, ("awaiting_approval", None))
    page.get_by_role("button", name="Back").click()
    OrderDesk(site).cancel(order, "Bo", "no image")
    expect(page.locator(".row", has_text="C2 · A")).to_have_count(0)  # The queue keeps itself up to date.


def test_an_order_in_doubt_says_why_and_is_resolved(serve, visit, site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        output = f'kind = "mllp", host = "127.0.0.1", port = {silent.getsockname()[1]}, timeout_seconds = 0.2'
        with sending_to(site, output):
            (order,) = (order for order in OrderDesk(site).queue() if order.case == "C5")
            OrderDesk(site).release(order.id, "Bo")
    page = visit(serve(site.parent / "results", "--site", site)[1])
    open_order(page, "C5")
    page.get_by_role("button", name="In doubt 1").click()
    expect(page.locator(".row")).to_contain_text(["It may have arrived"])
    page.get_by_text("It arrived…").click()
    page.get_by_label("I have looked").check()
    page.keyboard.press("Enter")
    expect(page.locator("#worklist")).to_have_text("No order is here.")
    assert state_of(site, "C5") == ("accepted", "Bo")


@pytest.mark.skipif(not shutil.which("node") or not (RECEIVERS / "node_modules").is_dir(), reason="no receivers")
def test_orders_released_on_the_page_reach_the_receivers(serve, visit, site):
    page = visit(serve(site.parent / "results", "--site", site)[1])
    for case, kind, output in (
        ("C3", "mllp", 'host = "127.0.0.1", port = {}'),
        ("C4", "fhir", 'url = "http://127.0.0.1:{}", patient_system = "urn:lab:patient"'),
    ):
        with ExitStack() as stack:
            node = stack.enter_context(subprocess.Popen(["node", RECEIVERS / f"{kind}.js"], stdout=subprocess.PIPE))
            stack.callback(node.kill)
            port = int(node.stdout.readline())
            stack.enter_context(sending_to(site, f'kind = "{kind}", {output.format(port)}'))
            open_order(page, case)
            expect(page.get_by_role("button", name="Needs IHC")).to_be_enabled()
            release(page)
            expect(page.locator("[data-order]")).to_contain_text(f"Accepted · PIN4 · patient P{case[1]}")
            if kind == "mllp":
                heard = json.loads(node.stdout.readline())
                assert (heard["PID.3.1"], heard["ORC.1"], heard["SPM.2"]) == ("P3", "NW", "C3-A")
            else:
                line = stack.enter_context(closing(HTTPConnection("127.0.0.1", port)))
                line.request("GET", "/ServiceRequest")
                (found,) = (entry["resource"] for entry in json.load(line.getresponse())["entry"])
                assert (found["status"], found["subject"]["identifier"]["value"]) == ("active", "P4")


def test_sections_are_labelled_blind(serve, visit, pathtool, biopsies, tmp_path):
    volumes = sorted((biopsies / "volumes").iterdir())[:2]
    pathtool("triage", "sections", *volumes, "--out", tmp_path / "s", "--slice", 3, "--slice", 6)
    page = visit(serve(tmp_path / "s", "--grade", "benign", "--grade", "cancer")[1])
    expect(page.locator("#blind")).to_be_visible()
    for index, key, grade in ((3, "1", "benign"), (6, "2", "cancer")):
        at_slice(page, index)
        saved(page, key, f"Slice {index}: {grade}")
        page.keyboard.press("l")
    page.keyboard.press("n")
    expect(page.locator("#title")).to_have_text("patient-02")
    expect(page.locator(".row")).to_contain_text(["Reviewed", "0 of 2 graded"])
