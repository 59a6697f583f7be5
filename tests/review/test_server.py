"""What the review server lists, suggests and records, and for whom."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from pathtool.results.patch_maps import write_patch_maps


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
