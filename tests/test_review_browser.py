"""`pathtool review` as a pathologist meets it: the real command, in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from ihcreq.orders.records import Finding, Identity
from pathio import read_annotations
from pathtool.site.desk import OrderDesk, open_book
from pathtool.site.settings import read_site

SITE = """
mode = "approve"
results = "results"
panel = { code = "PIN4" }
model = { folder = "model" }
scanner = [{ name = "one", folder = "scans" }]
export = { file = "export.csv", settle_seconds = 0 }
output = { kind = "drop", folder = "outbox", provider = "Lab" }
"""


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
            page.on("console", lambda message: faults.append(message.text))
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
    expect(page.locator("dialog")).to_contain_text("To train on it")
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
    page.get_by_label("Patient").fill("new 1")
    saved(page, "Enter", "Patient saved")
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
    volume = shutil.copytree(biopsies / "volumes/patient-02.ome.zarr", tmp_path / "unseen.ome.zarr")
    pathtool("triage", "run", volume, "--model", biopsies / "model", "--out", tmp_path / "results")
    table, training = biopsies / "labels.csv", [*tiny, "--hidden", 8, "--epochs", 2]
    review_and_retrain(serve, visit, pathtool, rows, tmp_path / "results", table, *training)


def test_the_demo_is_reviewed_and_a_model_retrained(serve, visit, pathtool, rows, demo, tmp_path):
    results = shutil.copytree(demo / "triage/results", tmp_path / "results")
    review_and_retrain(serve, visit, pathtool, rows, results, demo / "triage/labels.csv", "--cache", demo / "cache")


def test_a_slide_is_reviewed_and_its_order_released(serve, visit, pathtool, rows, slides, tiny, tmp_path):
    results, site = tmp_path / "results", tmp_path / "site.toml"
    site.write_text(SITE)
    (tmp_path / "outbox").mkdir()
    (tmp_path / "export.csv").write_text("slide,patient,case,block,level,stain\nS1,P1,C1,A,1,H&E\n")
    with open_book(read_site(site)) as book:
        finding = Finding(Identity("S1", "P1", "C1", "A", "1", "H&E"), 0.9, 0.5, "m", time.time(), result="new")
        book.propose(finding, lambda identity: None)
    scan = shutil.copy(slides / "slides/patient-01.tiff", tmp_path / "new.tiff")
    pathtool("ihc", "run", scan, "--model", slides / "model", "--out", results)
    page = visit(serve(results, "--site", site, "--table", slides / "manifest.csv")[1])
    expect(page.get_by_role("button", name="Needs IHC")).to_be_enabled()
    expect(page.locator(".leaflet-image-layer")).to_be_visible()
    bar = page.locator(".scale div")
    um_a_pixel = 2048 / view_of(page)["width"]
    assert bar.bounding_box()["width"] * um_a_pixel == pytest.approx(float(bar.inner_text().split()[0]), rel=0.02)

    page.keyboard.press("m")
    box = page.locator("#map").bounding_box()
    scale, x, y = (box["width"] - 24) / 2048, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    for right, down in ((0, 0), (60, 0), (60, 30), (0, 30)):
        page.mouse.move(x + right, y + down)
    page.mouse.up()
    page.get_by_label("Reason").select_option("5")
    expect(page.locator("#panel")).to_contain_text("reason 5")
    page.keyboard.press("t")
    saved(page, "x", "Focus 1: rejected")
    saved(page, "a", "Needs IHC")
    page.get_by_label("Patient").fill("P1")
    saved(page, "Enter", "Patient saved")

    page.get_by_text("Release…").click()
    page.get_by_text("Release the order").click()
    assert [order["state"] for order in OrderDesk(site).orders()] == ["awaiting_approval"]
    page.get_by_label("I have checked").check()
    page.get_by_text("Release the order").click()
    expect(page.locator("#toast")).to_have_text("The order is sent")
    assert [order["released_by"] for order in OrderDesk(site).orders()] == ["Ann"]
    page.get_by_text("Cancel…").click()
    page.get_by_label("Why").fill("Benign on review")
    page.get_by_text("Cancel the order").click()
    expect(page.locator("#toast")).to_contain_text("The order is cancel")
    assert len(list((tmp_path / "outbox").glob("*.hl7"))) == 2

    manifest = exported(page, results) / "manifest.csv"
    (drawn,) = read_annotations(manifest.parent / rows(manifest)[-1]["annotations"])
    assert drawn.label == "Reason 5"
    assert drawn.geometry.bounds == pytest.approx((1024, 384, 1024 + 60 / scale, 384 + 30 / scale), abs=5)
    ran = pathtool("ihc", "train", manifest, "--out", tmp_path / "retrained", "--members", 2, *tiny)
    assert "13 slides" in ran.out, ran.err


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
    expect(page.locator(".case")).to_contain_text(["Reviewed", "0 of 2 graded"])
