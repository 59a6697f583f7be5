"""From readers' entries to a table that training reads."""

import shlex
import shutil
import time

import numpy as np
import pytest
import shapely
import tifffile

from pathio import open_slide
from pathtool.errors import UsageError
from pathtool.ihc.manifest import Manifest, read_manifest, reason_of
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.review import images
from pathtool.review.export import export
from pathtool.review.folder import ReviewFolder
from pathtool.review.scale import high_risk_choices
from pathtool.review.settings import ReviewSettings
from pathtool.triage.labels import Labels, open_cohort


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
