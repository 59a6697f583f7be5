"""The review server, without a browser."""

import io
import json
import shlex
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from werkzeug.test import Client

from pathio import Biopsy, Section, open_slide, open_volume
from pathtool.errors import UsageError
from pathtool.ihc.manifest import Manifest, read_manifest, reason_of
from pathtool.ihc.model import IhcModel
from pathtool.ihc.run import Requesting
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.results.patch_maps import write_patch_maps
from pathtool.review import images, slabs
from pathtool.review.export import export
from pathtool.review.folder import ReviewFolder
from pathtool.review.guard import Access
from pathtool.review.scale import high_risk_choices
from pathtool.review.server import review_application
from pathtool.review.settings import ReviewSettings
from pathtool.triage.labels import Labels, open_cohort
from pathtool.triage.model import TriageModel
from pathtool.triage.run import Triage

PLANE = PhantomBiopsy(3, 200, 301, 643).plane(100)


class Page:
    """What the page's script does."""

    def __init__(self, application):
        self.client = Client(application)

    def get(self, path, **query):
        return self.client.get(f"/token/api/{path}", query_string=query, buffered=True)

    def rows(self, reader="Ann"):
        cases = self.get("cases", reader=reader).json
        return {row["name"]: row for case in cases for block in case["blocks"] for row in block["scans"]}

    def of(self, name, path="", **query):
        return self.get(f"scans/{self.rows()[name]['id']}{path}", **query)

    def record(self, name, kind, value=None, reader="Ann", status=200, **more):
        entry = {"reader": reader, "kind": kind, "value": value, **more}
        reply = self.client.post(f"/token/api/scans/{self.rows()[name]['id']}/entries", json=entry, buffered=True)
        assert reply.status_code == status, reply.text
        return reply.json

    def tile(self, name, path):
        return np.asarray(Image.open(io.BytesIO(self.of(name, f"/{path}.jpg").data))).astype(int)


@pytest.fixture
def review():
    with ExitStack() as stack:

        def start(folder, **settings):
            under_review, access = ReviewFolder(ReviewSettings(folder, **settings)), Access(["lab.test:8443"], "token")
            return Page(stack.enter_context(review_application(under_review, access)))

        yield start


@pytest.fixture(scope="module")
def results(tmp_path_factory, biopsies, slides):
    folder = tmp_path_factory.mktemp("results")
    Triage(TriageModel(biopsies / "model")).run(sorted((biopsies / "volumes").iterdir())[:3], folder / "triage")
    Requesting(IhcModel(slides / "model")).run(sorted((slides / "slides").iterdir())[:3], folder / "ihc")
    return folder


@pytest.fixture
def triaged(results, tmp_path):
    return shutil.copytree(results / "triage", tmp_path / "results")


@pytest.fixture
def decided(results, tmp_path):
    return shutil.copytree(results / "ihc", tmp_path / "results")


@given(st.integers(0, 300), st.integers(0, 640), st.integers(1, 400), st.sampled_from([(1, 1), (0.8, 0.8), (1.5, 1)]))
def test_a_region_is_that_part_of_the_whole_section(top, left, side, pixel_um):
    section, box = Section(0, PLANE, pixel_um), np.s_[top : top + side, left : left + side]
    assert np.abs(section.false_colour_region(*box).astype(int) - section.false_colour()[box]).max() <= 1


@pytest.mark.parametrize("small", [0, 1 << 30], ids=["a slice alone", "a slab"])
def test_tiles_show_the_slice_that_is_asked_for(review, triaged, biopsies, monkeypatch, small):
    monkeypatch.setattr(slabs, "_SMALL_BYTES", small)
    page = review(triaged, blind=True)
    with open_volume(biopsies / "volumes/patient-02.ome.zarr") as volume:
        truth = [section.false_colour() for section in Biopsy(volume).sections([4, 5])]
    tile = page.tile("patient-02", "tiles/5/0/0/0")
    assert np.abs(tile[:256] - truth[1]).mean() < 4 < np.abs(tile[:256] - truth[0]).mean()
    assert tile[264:].min() == 255
    quarter = truth[1].reshape(64, 4, 128, 4, 3).mean((1, 3))
    assert np.abs(page.tile("patient-02", "tiles/5/2/0/0")[:64, :128] - quarter).mean() < 6
    assert [page.of("patient-02", f"/tiles/{at}.jpg").status_code for at in ("10/0/0/0", "1/99/0/0")] == [404, 404]


def test_a_slide_without_a_pyramid_is_shown_whole(review, pathtool, slides, tmp_path):
    with open_slide(slides / "slides/patient-01.tiff") as slide:
        rgb = slide.overview(1)
    tifffile.imwrite(tmp_path / "flat.tif", rgb)
    pathtool("ihc", "run", tmp_path / "flat.tif", "--model", slides / "model", "--out", tmp_path / "out")
    page = review(tmp_path / "out")
    assert page.rows()["flat"]["outcome"] == "not_assessed"
    assert page.of("flat").json["extent"]["measured"] is False
    small = rgb.reshape(48, 16, 128, 16, 3).mean((1, 3))
    assert np.abs(page.tile("flat", "tiles/0/4/0/0")[:48, :128] - small).mean() < 5
    page.record("flat", "patient", "P1")
    page.record("flat", "grade", "0")
    assert "no pixel size" in exported(tmp_path / "out", tmp_path / "without").left_out[0]
    assert read_manifest(*exported(tmp_path / "out", tmp_path / "with", mpp=0.9).rows)[1][0].mpp == 0.9


def test_the_worklist_is_by_risk_and_omits_no_failure(review, pathtool, triaged, biopsies, tmp_path):
    (tmp_path / "broken.tif").write_text("not a TIFF")
    pathtool("triage", "run", tmp_path / "broken.tif", "--model", biopsies / "model", "--out", triaged)
    (triaged / "patient-01/result.json").write_text("{")
    page = review(triaged)
    rows = list(page.rows().values())
    assert [row["outcome"] for row in rows] == ["scored", "scored", "not_assessed", "not_assessed"]
    assert rows[0]["score"] >= rows[1]["score"]
    assert "broken.tif" in page.of("broken").json["problem"]
    assert "damaged" in page.of("patient-01").json["problem"]
    page.record("patient-02", "verdict", "agree")
    page.record("broken", "flag", "flagged")
    assert [name for name, row in page.rows("Bo").items() if row["reviewed"]] == ["patient-02"]
    assert [name for name, row in page.rows("Bo").items() if row["flagged"]] == ["broken"]


@pytest.mark.parametrize("job", ["triage", "ihc"])
def test_a_blind_review_is_the_same_whatever_the_model_and_others_said(review, results, tmp_path, job):
    def everything(page):
        first = next(iter(page.rows()))
        paths = ["", "/entries", "/patches/4", "/findings/0.jpg", "/core", "/whole.jpg"]
        paths += [*(f"/stored/{i}/0/0/0.jpg" for i in range(10))]
        paths += [f"/tiles/{i}/0/0/0.jpg" for i in range(10)]
        replies = [page.get("cases", reader="Ann"), page.get("suggestions")]
        return [reply.data for reply in replies + [page.of(first, path, reader="Ann") for path in paths]]

    folder = shutil.copytree(results / job, tmp_path / "results")
    before, sighted = everything(review(folder, blind=True)), review(folder)
    for reader, page in (("Ann", sighted), ("Bo", review(folder, blind=True))):
        page.record("patient-01", "grade", "1", reader, slice=4)
        page.record("patient-01", "flag", "flagged", reader)
    for number, file in enumerate(sorted(folder.glob("*/result.json"))):
        of_slide = {"score": number / 9, "foci": [], "decision": "not_assessed"}
        other = {"warnings": ["high"]} | (of_slide if job == "ihc" else {"risk": number / 9, "selected": []})
        file.write_text(json.dumps(json.loads(file.read_text()) | other))
        shutil.rmtree(file.parent / "sections", ignore_errors=True)
        (file.parent / "patches.npz").unlink()
    assert everything(review(folder, blind=True)) == before
    assert everything(sighted) != before


def test_only_the_holder_of_the_address_is_answered(review, triaged):
    client = review(triaged).client

    def status(path="/token/api/review", method="GET", **headers):
        return client.open(path, method=method, headers=headers, buffered=True).status_code

    assert [status(path) for path in ("/token/", "/token", "/token/leaflet/leaflet.js")] == [200, 307, 200]
    assert {status(path) for path in ("/", "/api/review", "/toke/api/review", "/é/", "/static/index.html")} == {403}
    assert {status(Host=host) for host in ("127.0.0.1:9000", "[::1]:1", "lab.test:8443", "LAB.test")} == {200}
    assert {status(Host=host) for host in ("other.test", "localhost.other.test", "other.test@localhost")} == {403}
    assert {status(Origin=origin) for origin in ("http://localhost", "https://lab.test:8443")} == {200}
    assert {status(Origin=origin) for origin in ("null", "http://localhost:81", "https://other.test")} == {403}
    outside = ("static/../routes.py", "leaflet/leaflet-src.js", "patient-01/result.json", "api/scans/patient-01")
    assert {status(f"/token/{path}") for path in outside} <= {404, 409}
    assert status("/token/api/export", "POST") == 415


def test_what_could_not_be_trained_on_is_refused(review, triaged):
    page = review(triaged)
    page.record("patient-01", "patient", "P 7")
    assert "P 7" in page.record("patient-02", "patient", "p7", status=400)["error"]
    for wrong in ({"reader": " "}, {"reader": "n/a"}, {"value": "2"}, *({"slice": s} for s in (0, 10, -1, None))):
        page.record("patient-02", "grade", **{"value": "1", "slice": 3} | wrong, status=400)
    assert page.of("patient-02", "/entries").json["entries"] == []


def test_two_servers_lose_no_entry_and_a_newer_log_is_refused(review, pathtool, triaged, tmp_path):
    pages = [review(triaged), review(triaged)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda n: pages[n % 2].record("patient-01", "grade", "1", f"R{n % 3}", slice=1 + n // 3), range(24)
            )
        )
    assert len(review(triaged).of("patient-01", "/entries").json["entries"]) == 24
    with closing(sqlite3.connect(triaged / "review.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    ran = pathtool("review", triaged, "--export", tmp_path / "out")
    assert (ran.status, "newer version" in ran.err) == (1, True)


def test_entries_outlive_their_result_but_never_pass_to_another_image(review, pathtool, rows, biopsies, tmp_path):
    volume = shutil.copytree(biopsies / "volumes/patient-02.ome.zarr", tmp_path / "core.ome.zarr")
    run = ["triage", "run", "--model", biopsies / "model", "--out", tmp_path / "r", "--overwrite"]
    pathtool(*run, volume)
    page = review(tmp_path / "r")
    page.record("core", "patient", "P1")
    page.record("core", "grade", "1", slice=4)
    old = page.rows()["core"]["id"]
    pathtool(*run, volume, "--top", 1)
    assert page.get(f"scans/{old}").status_code == 409
    assert page.rows()["core"]["reviewed"]

    (volume / "zarr.json").touch()
    assert page.of("core").json["problem"] is None
    volume = volume.rename(tmp_path / "renamed.zarr")
    pathtool(*run, volume, "--top", 1)
    assert {name: row["reviewed"] for name, row in page.rows().items()} == {"renamed": True}
    pathtool(*run, volume := volume.rename(tmp_path / "core.ome.zarr"), "--top", 1)
    (volume / "zarr.json").write_text((volume / "zarr.json").read_text() + " ")
    changed = page.of("core").json
    assert "has changed" in changed["problem"]
    assert page.of("core", "/tiles/4/0/0/0.jpg").status_code == 409
    assert page.tile("core", f"stored/{changed['stored'][0]}/0/0/0").std() > 10
    page.record("core", "grade", "0", slice=4, status=409)
    moved = volume.rename(tmp_path / "core.zarr")
    assert "moved" in page.of("core").json["problem"]
    assert "moved" in pathtool("review", tmp_path / "r", "--export", tmp_path / "a").err

    pathtool(*run, moved)
    assert not page.rows()["core"]["reviewed"]
    ran = pathtool("review", tmp_path / "r", "--export", tmp_path / "b")
    assert (ran.status, "earlier copy" in ran.err, (tmp_path / "b/labels.csv").exists()) == (1, True, False)
    page.record("core", "same_image")
    assert pathtool("review", tmp_path / "r", "--export", tmp_path / "c").status == 0
    assert [(row["volume"], row["label"]) for row in rows(tmp_path / "c/labels.csv")] == [("../core.zarr", "1")]


def test_sections_are_labelled_blind_and_exported_with_their_reading_options(review, pathtool, rows, tmp_path):
    phantom = PhantomBiopsy(5, 240, 256, 512, 40)
    turned = np.stack([phantom.plane(z)[::-1] for z in range(6)]).transpose(2, 1, 0, 3)
    for number, name in enumerate("ab"):
        tifffile.imwrite(tmp_path / f"{name}.tif", turned + number, imagej=True, metadata={"axes": "ZCYX"})
    reading = ["--voxel-um", "1,40,1", "--depth-axis", "y", "--nuclear", 1]
    pathtool("triage", "sections", tmp_path / "a.tif", tmp_path / "b.tif", "--out", tmp_path / "s", *reading)
    page = review(tmp_path / "s", grades=["Benign", "GG2"])
    assert page.get("review").json["blind"]
    asked = page.of("a").json["to_label"]
    for name in "ab":
        for index in asked:
            page.record(name, "grade", "GG2" if index == asked[0] else "Benign", slice=index)
    page.record("a", "grade", None, slice=asked[2])
    page.record("a", "grade", "Benign", "=Bo", slice=asked[0])
    page.record("a", "patient", "007")
    assert [(row["graded"], row["reviewed"]) for row in page.rows().values()] == [(2, False), (3, True)]

    ran = pathtool("review", tmp_path / "s", "--export", tmp_path / "out")
    assert (ran.status, "b: has no patient" in ran.err) == (1, True)
    with open_cohort(Labels(tmp_path / "out/labels.csv", ["GG2"])) as cohort:
        assert [(s.patient, s.index, s.readings) for s in cohort.samples] == [
            ("007", asked[0], {"ann": "gg2", "=bo": "benign"}),
            ("007", asked[1], {"ann": "benign"}),
        ]
        assert cohort.biopsies[0].settings() == {"voxel_um": [1, 40, 1], "nuclear": 1, "cytoplasm": 0, "depth_axis": 1}
    assert len(rows(tmp_path / "out/entries.csv")) == 9
    assert pathtool("review", tmp_path / "s", "--export", tmp_path / "out").status == 2
    assert review(tmp_path / "s").get("review").json["grades"] == ["Benign", "GG2"]
    assert "same --grade" in pathtool("review", tmp_path / "s", "--grade", "low", "--grade", "high").err


def test_foci_become_the_outlines_that_training_reads(review, pathtool, decided, slides, tmp_path):
    page = review(decided, table=slides / "manifest.csv")
    proposed = {name: page.of(name).json["model"]["foci"] for name in ("patient-01", "patient-03")}
    page.record("patient-01", "focus", "accepted", focus=proposed["patient-01"][0]["id"], reason=3)
    page.record("patient-03", "focus", "rejected", focus=proposed["patient-03"][0]["id"])
    page.record("patient-03", "focus", "accepted", focus="a", points=[(-50, 300), (90, 300), (90, 400), (-50, 400)])
    page.record("patient-03", "focus", "accepted", focus="b", points=[(1, 1), (2, 2), (3, 3)], status=400)
    page.record("patient-03", "patient", "someone else", status=400)
    for name in proposed:
        page.record(name, "grade", "1")

    assert pathtool("review", decided, "--table", slides / "manifest.csv", "--export", tmp_path / "out").status == 0
    entries = {entry.patient: entry for entry in read_manifest(Manifest(tmp_path / "out/manifest.csv"))[1]}
    assert len(entries) == 12
    assert entries["patient-01"].readings == {"": True, "ann": True}
    assert [reason_of(focus) for focus in entries["patient-01"].foci] == [2, 3]
    assert entries["patient-01"].foci[1].geometry.equals(shapely.geometry.shape(proposed["patient-01"][0]["outline"]))
    assert [focus.geometry.bounds for focus in entries["patient-03"].foci[1:]] == [(0, 300, 90, 400)]


def test_suggestions_follow_disagreement_and_avoid_what_is_labelled(review, triaged):
    for name, spreads in {"01": {2: 0.2, 3: 0.19, 7: 0.18}, "02": {0: 0.5, 5: 0.3}, "03": {4: 0.01}}.items():
        lines = [
            f"{i},{20 * i},0.5,{9 if i else 1},{spreads[i]}" if i in spreads else f"{i},{20 * i},,," for i in range(10)
        ]
        (triaged / f"patient-{name}/profile.json").unlink()
        header = "slice,depth_um,risk,patches,spread,own_risk"
        (triaged / f"patient-{name}/profile.csv").write_text("\n".join([header, *lines]))
    page = review(triaged)

    def suggested():
        return [(row["name"][-2:], row["slice"]) for row in page.get("suggestions").json]

    assert suggested() == [("02", 5), ("01", 2), ("03", 4), ("01", 7)]
    batch = review(triaged, suggest=2)
    assert batch.get("review").json["blind"]
    assert [(name, batch.of(name).json["to_label"]) for name in batch.rows()] == [
        ("patient-01", [2]),
        ("patient-02", [5]),
    ]
    batch.record("patient-01", "grade", "0", slice=2)
    assert suggested() == [("02", 5), ("01", 7), ("03", 4)]

    def after_a_restart():
        again = review(triaged, suggest=2)
        return [(name[-2:], *again.of(name).json["to_label"]) for name in again.rows()]

    assert after_a_restart() == [("01", 2), ("02", 5)]
    batch.record("patient-02", "grade", "0", slice=5)
    assert after_a_restart() == [("01", 7), ("03", 4)]


def test_slides_are_suggested_by_their_most_disputed_tiles(review, decided):
    for number, uncertainty in enumerate(([0.1] * 9, [0.3] * 3 + [0] * 50, [0.2] * 9), 1):
        write_patch_maps(decided / f"patient-0{number}", 256, np.zeros((len(uncertainty), 2)), uncertainty=uncertainty)
    page = review(decided)
    page.record("patient-03", "grade", "0")
    assert [row["name"] for row in page.get("suggestions").json] == ["patient-02", "patient-01"]


def test_a_wrong_folder_is_told_the_right_one(pathtool, triaged):
    for wrong in (triaged.parent, triaged / "patient-01"):
        ran = pathtool("review", wrong)
        assert (ran.status, ran.err.rstrip().endswith(f"{triaged}.")) == (2, True)


def exported(folder, out, **settings):
    time.sleep(0.02)  # A file's clock is coarser than an entry's.
    return export(ReviewFolder(ReviewSettings(folder, **settings)), out)


def edit(table, old, new):
    time.sleep(0.02)
    assert old in table.read_text()
    table.write_text(table.read_text().replace(old, new))


@pytest.mark.parametrize("grades", [["benign", "GG2"], ["0", "1", "2"]], ids=["named", "numbered"])
def test_low_and_high_risk_are_never_mixed_with_other_grades(review, results, triaged, tmp_path, grades):
    first, meanwhile = review(triaged), review(triaged, grades=grades)
    first.record("patient-01", "patient", "P1")
    first.record("patient-01", "grade", "1", slice=4)
    assert "cannot be mixed" in meanwhile.record("patient-02", "grade", grades[1], slice=4, status=400)["error"]
    with pytest.raises(UsageError, match="0 for low risk and 1 for high"):
        review(triaged, grades=grades)
    (table,) = exported(triaged, tmp_path / "round-1").rows

    later = shutil.copytree(results / "triage", tmp_path / "later")
    second = review(later, grades=grades)
    second.record("patient-02", "patient", "P2")
    second.record("patient-02", "grade", grades[1], slice=4)
    with pytest.raises(UsageError, match=r"labels\.csv: has slices graded 0 for low"):
        exported(later, tmp_path / "mixed", table=table)
    (table,) = exported(later, tmp_path / "round-2").rows
    with pytest.raises(UsageError, match="cannot be mixed"):
        exported(triaged, tmp_path / "mixed", table=table)
    assert (
        review(shutil.copytree(results / "triage", tmp_path / "new"), table=table).get("review").json["grades"]
        == grades
    )


def test_the_printed_command_trains_on_named_grades(review, pathtool, triaged, tiny, tmp_path):
    page = review(triaged, grades=["benign", "GG 1", "GG 2", "GG 3"])
    for name in page.rows():
        page.record(name, "patient", name)
        for index, grade in enumerate(["benign", "GG 1", "GG 2"], 3):
            page.record(name, "grade", grade, slice=index)
    printed = pathtool("review", triaged, "--export", tmp_path / "Ann's round").out.splitlines()
    assert printed[1::2] == ["To train with GG 2 as high risk:", "To train with GG 1 and GG 2 as high risk:"]
    ran = pathtool(*shlex.split(printed[2])[1:], *tiny, "--hidden", 8, "--epochs", 1)
    assert "Trained on 9 slices" in ran.out, ran.err
    assert high_risk_choices(["cancer", "benign"], ["benign", "cancer"]) == [["cancer"]]
    assert high_risk_choices(["yes", "no"], ["yes", "no"]) == []


def test_a_new_decision_replaces_the_tables_and_readers_who_differ_are_named(review, decided, slides, tmp_path):
    table = tmp_path / "manifest.csv"
    rows = [f"P{n},{slides}/slides/patient-0{n}.tiff,1,{reader},nhs,C{n},A" for n, reader in ((1, ""), (3, "Bo"))]
    table.write_text("\n".join(["patient,slide,ihc_requested,reader,patient_issuer,case,block", *rows]))
    page = review(decided, table=table)
    for name in ("patient-01", "patient-03"):
        page.record(name, "grade", "0")
    edit(table, "nhs", "NHS")  # Saving the table again does not make its old label new.
    done = exported(decided, tmp_path / "out", table=table)
    first, third = read_manifest(tmp_path / "out/manifest.csv")[1][::-1]
    assert (first.readings, first.requested) == ({"ann": False}, False)
    assert [first.row.text(column) for column in ("patient_issuer", "case", "block")] == ["NHS", "C1", "A"]
    assert third.readings == {"bo": True, "ann": False}
    assert ["takes its place" in done.conflicts[0], "Ann says 0, Bo says 1" in done.conflicts[1]] == [True, True]


@pytest.mark.parametrize("given", [True, False], ids=["as --table", "left where it is"])
def test_a_label_corrected_by_hand_stands_until_it_is_graded_again(review, rows, triaged, tmp_path, given):
    def labels(out):
        (written,) = exported(triaged, tmp_path / out, table=table if given else None).rows
        return [(row["slice"], row["label"]) for row in rows(written)]

    page = review(triaged)
    page.record("patient-01", "patient", "P1")
    for index in (4, 5):
        page.record("patient-01", "grade", "1", slice=index)
    (table,) = exported(triaged, tmp_path / "first").rows
    edit(table, ",4,1,", ",4,0,")
    assert labels("second") == labels("third") == [("4", "0"), ("5", "1")]
    page.record("patient-01", "grade", "1", slice=4)
    page.record("patient-01", "grade", None, slice=5)
    assert labels("fourth") == [("4", "1")]


def test_grades_given_beside_a_table_count_as_its_own(review, pathtool, rows, triaged, biopsies, tmp_path):
    (best, *_) = review(triaged).get("suggestions").json
    volumes = [biopsies / f"volumes/{name}.ome.zarr" for name in (best["name"], "patient-09")]
    pathtool("triage", "sections", *volumes, "--out", tmp_path / "s", "--slice", best["slice"], "--slice", 5)
    labelling, table = review(tmp_path / "s", grades=["low", "high"]), tmp_path / "s/labels.csv"
    for name, index in ((best["name"], best["slice"]), ("patient-09", 5)):
        labelling.record(name, "patient", name)
        labelling.record(name, "grade", "high", slice=index)
    page = review(triaged, table=table)
    assert best not in page.get("suggestions").json
    assert page.get("review").json["grades"] == ["low", "high"]
    done = exported(triaged, tmp_path / "out", table=table)
    assert ([row["patient"] for row in rows(*done.rows)], done.left_out) == ([best["name"], "patient-09"], [])

    edit(table, ",5,,", ",5,low,")
    exported(tmp_path / "s", tmp_path / "corrected")
    assert [r["label"] for r in rows(tmp_path / "corrected/labels.csv") if r["patient"] == "patient-09"] == ["low"]


def test_slides_are_grouped_by_case_and_block_and_no_is_said_only_of_a_whole_case(review, decided):
    stored = json.loads((decided / "patient-01/result.json").read_text())
    for name, patient, case, block, decision, score in [
        ("a", "P1", "S-1", "A1", "no_request", 0.1),
        ("b", "P1", "s-01", "B1", "request", 0.8),
        ("c", "P1", "S-1", "a-1", "request", 0.9),
        ("d", "P2", "S-1", "A1", "no_request", 0.2),
        ("e", "P2", "S-1", "B1", "not_assessed", None),
    ]:
        (decided / name).mkdir()
        changed = {"patient": patient, "case": case, "block": block, "decision": decision, "score": score}
        (decided / name / "result.json").write_text(json.dumps(stored | changed))

    def grouped(page):
        return [
            (case.get("outcome"), ["".join(scan["name"] for scan in block["scans"]) for block in case["blocks"]])
            for case in page.get("cases").json
            if case["name"]
        ]

    assert grouped(review(decided)) == [("request", ["ca", "b"]), ("not_assessed", ["d", "e"])]
    assert grouped(review(decided, blind=True)) == [(None, ["ac", "b"]), (None, ["d", "e"])]


@pytest.mark.parametrize("previewed", [False, True], ids=["raw", "previewed"])
def test_slides_are_labelled_with_no_model(review, pathtool, slides, tmp_path, previewed, monkeypatch):
    folder = scans = tmp_path / "scans"
    scans.mkdir()
    for number in "12":
        shutil.copy(slides / f"slides/patient-0{number}.tiff", scans / f"{number}.tiff")
    if previewed:
        pathtool("preview", scans, "--out", folder := tmp_path / "preview")
    page = review(folder)
    assert (page.get("review").json["blind"], page.of("1").json["extent"]["size_um"]) == (True, [768, 2048])
    for name, decision in (("1", "1"), ("2", "0")):
        page.record(name, "patient", f"P{name}")
        page.record(name, "grade", decision)
    page.record("1", "focus", "accepted", focus="a", points=[(10, 300), (90, 300), (90, 400)], reason=2)
    with monkeypatch.context() as patch:
        patch.setattr(images, "source_slide", None)  # A tile must not look at the file's content again.
        assert page.tile("1", "tiles/0/2/0/0").std() > 10
    assert [row["reviewed"] for row in review(folder).rows().values()] == [True, True]

    (scans / "1.tiff").rename(scans / "renamed.tiff")
    if previewed:
        pathtool("preview", scans, "--out", folder)
    assert pathtool("review", folder, "--export", tmp_path / "out").status == 0
    assert [
        (entry.path.name, entry.patient, entry.requested, [focus.geometry.bounds for focus in entry.foci])
        for entry in read_manifest(tmp_path / "out/manifest.csv")[1]
    ] == [("2.tiff", "P2", False, []), ("renamed.tiff", "P1", True, [(10, 300, 90, 400)])]
