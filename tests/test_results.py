"""An input is its content, and its result, even a failure, stays with it."""

import os
import shutil

import numpy as np
import pytest

import pathtool as api
from pathio import write_pyramid
from pathtool.phantom.slide import PhantomSlide
from pathtool.results import VolumeResult
from pathtool.results.patients import patient_report, write_patient_reports


@pytest.fixture
def scan(slides, tmp_path):
    def copy(number, name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return shutil.copyfile(slides / f"slides/patient-{number:02}.tiff", tmp_path / name)

    return copy


@pytest.fixture(scope="module")
def model(slides):
    return api.load_model(slides / "model")


def test_a_moved_slide_keeps_its_result_and_a_changed_one_is_no_longer_answered_for(model, scan, rows, tmp_path):
    before = api.run_ihc(scan(1, "scans/a.tiff"), model, tmp_path / "out").done["a"]
    written = before.report.stat().st_mtime_ns
    moved = (tmp_path / "scans").rename(tmp_path / "archive") / "a.tiff"
    after = api.run_ihc(moved, model, tmp_path / "out").done["a"]
    assert (after.score, after.input.path, after.report.stat().st_mtime_ns) == (before.score, str(moved), written)

    assert "--overwrite" in api.run_ihc(scan(2, "archive/a.tiff"), model, tmp_path / "out").failed["a"]
    api.run_ihc(scan(3, "b.tiff"), model, tmp_path / "out")
    assert [row["score"] == "" for row in rows(tmp_path / "out/decisions.csv")] == [True, False]
    assert api.run_ihc(scan(1, "archive/a.tiff"), model, tmp_path / "out").done["a"] == after


def test_a_namesake_gets_a_result_of_its_own_in_any_later_run(model, scan, tmp_path):
    write_pyramid(glass := scan(1, "case-1/A1.tiff"), np.full((512, 512, 3), 243, np.uint8), 1)
    for inputs in (glass, scan(2, "case-2/A1.tiff"), [tmp_path / "case-2", glass]):
        assert not api.run_ihc(inputs, model, tmp_path / "out").failed
    results = api.load_results(tmp_path / "out")
    assert {name: result.reason_code for name, result in results.items()} == {"A1": "no_tissue", "case-2_A1": None}


def test_a_table_gives_results_their_owner_and_cases_their_decision(model, scan, rows, tmp_path):
    scan(1, "a.tiff"), scan(3, "b.tiff"), (tmp_path / "c.tiff").write_text("torn")
    lines = [f"{name}.tiff,=P1,C1,{name.upper()}1,North" for name in "abc"]
    (tmp_path / "t.csv").write_text("\n".join(["slide,patient,case,block,site", *lines]))
    done = api.run_ihc(tmp_path / "t.csv", model, tmp_path / "out").done
    assert {(r.patient, r.case, r.site) for r in api.load_results(tmp_path / "out").values()} == {
        ("=P1", "C1", "North")
    }
    blocks, ranked = rows(tmp_path / "out/cases.csv"), sorted(done.values(), key=lambda result: -result.score)
    assert [row["block"] for row in blocks if row["score"]] == [result.block for result in ranked]
    assert all(row["note"] and row["case_decision"] != "no_request" and row["patient"] == "'=P1" for row in blocks)


def test_a_failed_biopsy_stays_in_the_summary_and_its_patients_report(biopsies, rows, tmp_path):
    (tmp_path / os.fsdecode(b"gepr\xfcft.tif")).write_text("torn")
    (tmp_path / "monday.tif").write_text("torn")
    for volume in ("monday.tif", biopsies / "volumes/patient-02.ome.zarr"):
        (tmp_path / "t.csv").write_text(f"volume,patient\n{volume},<b>/7\n")
        api.run_triage([tmp_path / "t.csv", *tmp_path.glob("gepr*")], biopsies / "model", tmp_path / "out")
    statuses = {row["volume"]: row["status"] for row in rows(tmp_path / "out/summary.csv")}
    assert statuses == {"gepr_ft": "failed", "monday": "failed", "patient-02": "scored"}
    page = patient_report(tmp_path / "out", "<b>/7").read_text("utf-8")
    assert all(text in page for text in ("Read patient-02 first", "1 of 2 could not be assessed", "&lt;b&gt;/7"))


def test_patients_of_one_number_from_two_issuers_have_a_report_each(tmp_path):
    namesakes = [
        VolumeResult(patient="7", patient_issuer=issuer).at(tmp_path / issuer) for issuer in ("North", "South")
    ]
    write_patient_reports(tmp_path, [result.but(failure="unread") for result in namesakes])
    north, south = (patient_report(tmp_path, result.person).read_text("utf-8") for result in namesakes)
    assert ("North" in north, "South" in north, "South" in south) == (True, False, True)


def test_copies_of_training_slides_test_nothing_but_namesakes_from_another_issuer_do(pathtool, slides, scan, tmp_path):
    def evaluate(*lines):
        (tmp_path / "t.csv").write_text("\n".join(["patient,slide,ihc_requested,patient_issuer", *lines]))
        return pathtool("ihc", "evaluate", tmp_path / "t.csv", "--model", slides / "model", "--out", tmp_path / "e")

    assert evaluate(f"x,{scan(1, 'x.tiff')},1,", f"y,{scan(2, 'y.tiff')},0,").err.count("or a copy of it") == 2
    assert "another patient's" in evaluate("x,x.tiff,1,", f"y,{scan(1, 'z.tiff')},0,").err
    for number in (0, 1):
        PhantomSlide(number, bool(number), 1024).write(tmp_path / f"{number}.tiff")
    assert "patient_issuer column" in evaluate("patient-01,0.tiff,0,", "patient-02,1.tiff,1,").err
    assert evaluate("patient-01,0.tiff,0,North", "patient-02,1.tiff,1,North").status == 0
