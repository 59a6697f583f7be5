import json
import shutil

import cv2
import h5py
import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

from pathio import read_annotations, write_pyramid
from pathtool.phantom.slide import PhantomSlide


@pytest.fixture(scope="module")
def rgb():
    return PhantomSlide(3, ambiguous=True).pixels()


@pytest.fixture
def run(pathtool, slides, tmp_path):
    return lambda *more, out="out": pathtool("ihc", "run", *more, "--model", slides / "model", "--out", tmp_path / out)


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_a_failure_never_looks_like_no_request(run, rows, rgb, tmp_path):
    scans = tmp_path / "scans"
    scans.mkdir()
    write_pyramid(scans / "no_tissue.tiff", np.full_like(rgb, 243), 1)
    write_pyramid(scans / "too_coarse.tiff", rgb, 4)
    write_pyramid(scans / "not_he.tiff", rgb[..., [0, 2, 1]].copy(), 1)
    write_pyramid(scans / "out_of_focus.tiff", cv2.GaussianBlur(rgb, (0, 0), 5), 1)
    squares = (np.indices(rgb.shape[:2]) // 3).sum(0)[..., None] % 2
    write_pyramid(scans / "unfamiliar.tiff", np.where(squares, (110, 20, 130), (250, 190, 230)).astype(np.uint8), 1)
    Image.fromarray(rgb).save(scans / "no_pixel_size.jpg", quality=95)
    per_cm = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(scans / "unreadable.tiff", rgb, tile=(256, 256), compression="jpeg", **per_cm)
    with tifffile.TiffFile(scans / "unreadable.tiff") as tiff:
        middle_tile = tiff.pages[0].dataoffsets[12]
    with (scans / "unreadable.tiff").open("r+b") as file:
        file.seek(middle_tile + 5000)
        file.write(b"\xff" * 3000)
    assert run(scans).status == 1
    decisions = rows(tmp_path / "out" / "decisions.csv")
    assert len(decisions) == 7
    for row in decisions:
        assert (row["decision"], row["score"]) == ("not_assessed", "")
        assert result(tmp_path / "out" / row["slide"])["reason_code"] == row["slide"]
        assert "Not assessed" in (tmp_path / "out" / row["slide"] / "report.html").read_text("utf-8")
    assert run(scans / "no_pixel_size.jpg", "--mpp", 1).status == 0
    assert result(tmp_path / "out" / "no_pixel_size")["score"] is not None


def test_overwrite_replaces_a_damaged_result(run, slides, tmp_path):
    (tmp_path / "out/patient-01").mkdir(parents=True)
    (tmp_path / "out/patient-01/result.json").write_text("{")
    assert "--overwrite" in run(slides / "slides/patient-01.tiff").err
    assert run(slides / "slides/patient-01.tiff", "--overwrite").status == 0
    assert result(tmp_path / "out/patient-01")["score"] is not None


def test_a_partly_blurred_slide_is_never_cleared(run, tmp_path):
    rgb = PhantomSlide(4, ambiguous=False).pixels()
    rgb[:, :768] = cv2.GaussianBlur(rgb[:, :768], (0, 0), 5)
    write_pyramid(tmp_path / "s.tiff", rgb, 1)
    run(tmp_path / "s.tiff")
    assert 0.2 < result(tmp_path / "out/s")["blurred_share"] < 0.5
    assert result(tmp_path / "out/s")["decision"] != "no_request"


def test_unseen_tissue_is_measured_outlined_and_never_cleared(run, tmp_path):
    rgb = PhantomSlide(4, ambiguous=False).pixels()
    green, dotted = np.array([60, 170, 110]) / 255, rgb.copy()
    dot = np.hypot(*(np.indices(rgb.shape[:2]) - np.array([384, 1000])[:, None, None])) < 130
    dotted[dot] = rgb[dot] * green
    write_pyramid(tmp_path / "dotted.tiff", dotted.repeat(2, 0).repeat(2, 1), 0.5)
    write_pyramid(tmp_path / "pale.tiff", (240 * (rgb / 240) ** 0.1).astype(np.uint8), 1)
    run(tmp_path / "dotted.tiff", tmp_path / "pale.tiff")
    found, (unseen, *_) = result(tmp_path / "out/dotted"), read_annotations(tmp_path / "out/dotted/unseen.geojson")
    assert found["decision"] == "request" or found["reason_code"] == "ink"
    assert found["unseen_mm2"]["ink"] == pytest.approx(dot.sum() / 1e6, rel=0.3)
    assert unseen.geometry.area / 4e6 == pytest.approx(found["unseen_mm2"]["ink"], rel=0.05)
    assert unseen.geometry.contains(shapely.Point(2000, 768).buffer(220))
    assert "is under ink" in (tmp_path / "out/dotted/report.html").read_text("utf-8")
    assert result(tmp_path / "out/pale")["reason_code"] == "too_pale"


def test_levels_that_lie_the_other_way_score_as_one_does_and_each_has_its_foci(run, rgb, tmp_path):
    level = np.pad(rgb, [(37, 100), (0, 0), (0, 0)], mode="edge")
    write_pyramid(tmp_path / "one.tiff", rgb, 1)
    write_pyramid(tmp_path / "two.tiff", np.rot90(np.vstack([level, level])).copy(), 1)
    run(tmp_path / "one.tiff", tmp_path / "two.tiff")
    one, two = result(tmp_path / "out/one"), result(tmp_path / "out/two")
    assert [piece["score"] for piece in two["pieces"]] == pytest.approx([one["score"]] * 2, abs=0.03)
    assert {(focus["piece"], focus["x"] > len(level) - 64) for focus in two["foci"]} == {(1, False), (2, True)}
    assert len(json.loads((tmp_path / "out/two/map.geojson").read_text())["features"]) == two["tiles"]


def test_encode_fills_the_cache_that_a_model_reads(pathtool, run, slides, tiny, tmp_path):
    pathtool("encode", slides / "slides/patient-01.tiff", "--out", tmp_path / "f", *tiny)
    stored = sorted((tmp_path / "f").rglob("*"))
    assert run(slides / "slides/patient-01.tiff", "--cache", tmp_path / "f").status == 0
    assert sorted((tmp_path / "f").rglob("*")) == stored


def test_a_score_depends_on_neither_name_nor_batch_nor_format(run, slides, rgb, tmp_path):
    write_pyramid(tmp_path / "control.tiff", rgb, 1)
    Image.fromarray(rgb).save(tmp_path / "ihc_requested.png", compress_level=1)
    run(tmp_path / "control.tiff", out="alone")
    shutil.copy(tmp_path / "control.tiff", tmp_path / "suspect.tiff")
    others = slides / "slides/patient-01.tiff", tmp_path / "suspect.tiff", tmp_path / "ihc_requested.png"
    run(*others, "--mpp", 1, "--cache", tmp_path / "cache", out="batch")
    alone, *batch = (result(tmp_path / n)["score"] for n in ("alone/control", "batch/suspect", "batch/ihc_requested"))
    # A pyramid's overview is rounded level by level, so a piece's stain is measured a little differently.
    assert batch == [alone, pytest.approx(alone, abs=0.005)]


def test_foci_land_on_the_same_tissue_at_any_pixel_size(run, slides, tmp_path):
    rgb = PhantomSlide(20_001, ambiguous=True).pixels()
    write_pyramid(tmp_path / "one.tiff", rgb, 1)
    write_pyramid(tmp_path / "half.tiff", rgb.repeat(2, 0).repeat(2, 1), 0.5)
    run(tmp_path / "one.tiff", tmp_path / "half.tiff")
    one, half = ([a.geometry for a in read_annotations(tmp_path / "out" / n / "foci.geojson")] for n in ("one", "half"))
    assert shapely.union_all(one).intersects(read_annotations(slides / "outlines/patient-01.geojson")[0].geometry)
    np.testing.assert_array_equal(2 * shapely.bounds(one), shapely.bounds(half))


def test_evaluation_by_reader_case_and_reason(pathtool, rows, slides, tiny, tmp_path):
    lines = ["patient,slide,ihc_requested,annotations,reader,case,block"]
    for number, row in enumerate(rows(slides / "manifest.csv")):
        for reader in "ABC":
            label = "no" if reader == "C" and number == 0 else row["ihc_requested"]
            lines.append(f"{row['patient']},{row['slide']},{label},{row['annotations']},{reader},1,A")
    (slides / "readers.csv").write_text("\n".join(lines))
    ran = pathtool(
        "ihc", "evaluate", slides / "readers.csv", "--out", tmp_path / "e", "--folds", 3, "--members", 2, *tiny
    )
    assert ran.status == 0, ran.err
    metrics = json.loads((tmp_path / "e/metrics.json").read_text())
    assert (metrics["slides"], metrics["focus"]["positives"], metrics["reasons"][0]["foci"]) == (12, 6, 6)
    assert [row["reader"] for row in metrics["readers"]] == ["a", "b", "c"]
    assert 0.8 < metrics["reader_kappa"] < 1
    assert (metrics["order_everything"]["days_saved"], metrics["order_everything"]["extra_cost"]) == (18.5, 66)
    ran = pathtool("ihc", "evaluate", slides / "manifest.csv", "--model", slides / "model", "--out", tmp_path / "x")
    assert "was trained on this very image" in ran.err


def test_a_manifests_problems_are_all_listed_before_any_work(pathtool, slides, tmp_path):
    square = shapely.geometry.mapping(shapely.box(9000, 9000, 9100, 9100))
    (slides / "far.geojson").write_text(json.dumps({"type": "Feature", "geometry": square}))
    lines = ["a,slides/patient-01.tiff,maybe,", "b,slides/none.tiff,1,", "c,slides/patient-03.tiff,1,far.geojson"]
    (slides / "bad.csv").write_text(
        "\n".join(["patient,slide,ihc_requested,annotations", *lines, "d,slides/patient-03.tiff,1,"])
    )
    ran = pathtool("ihc", "train", slides / "bad.csv", "--out", tmp_path / "m")
    for expected in (
        "row 2: ihc_requested maybe",
        "row 3: slide",
        "row 4: far.geojson has outlines outside",
        "row 5: gives",
    ):
        assert expected in ran.err
    assert "Encoding" not in ran.err


def test_the_papers_network_a_learned_mask_and_stain_normalisation_travel_with_the_model(
    pathtool, slides, tiny, tmp_path
):
    assert pathtool("ihc", "segmenter", slides / "slides", "--out", tmp_path / "seg", "--steps", 60).status == 0
    lines = (slides / "manifest.csv").read_text().splitlines()[:7]
    (slides / "six.csv").write_text("\n".join(lines))
    options = [
        "--kind",
        "resattn-small",
        "--epochs",
        1,
        "--members",
        2,
        "--normalise-stain",
        "--segmenter",
        tmp_path / "seg",
    ]
    assert pathtool("ihc", "train", slides / "six.csv", "--out", tmp_path / "m", *options, *tiny).status == 0
    shutil.rmtree(tmp_path / "seg")
    assert (
        pathtool(
            "ihc", "run", slides / "slides/patient-01.tiff", "--model", tmp_path / "m", "--out", tmp_path / "r"
        ).status
        == 0
    )
    assert result(tmp_path / "r/patient-01")["tissue_mm2"] == pytest.approx(0.7, abs=0.15)


def test_a_segmenter_learns_the_users_masks(pathtool, rgb, tmp_path):
    """These masks leave out the tissue's pale parts, which the default mask keeps."""
    write_pyramid(tmp_path / "s.tiff", rgb, 1)
    dark = cv2.blur(rgb[..., 1], (16, 16)) < 150
    Image.fromarray(dark[::2, ::2].astype(np.uint8)).save(tmp_path / "s_mask.png")
    assert (
        pathtool("ihc", "segmenter", tmp_path, "--masks", tmp_path, "--out", tmp_path / "seg", "--steps", 60).status
        == 0
    )
    assert json.loads((tmp_path / "seg/model.json").read_text())["training_dice"] > 0.85


def test_tridents_layout(pathtool, tiny, rgb, tmp_path):
    write_pyramid(tmp_path / "s.tiff", rgb[256:512, :1024].repeat(2, 0).repeat(2, 1), 0.5)
    assert pathtool("encode", tmp_path, "--out", tmp_path / "f", "--format", "h5", *tiny).status == 0
    with h5py.File(tmp_path / "f/s.h5") as file:
        assert file["coords"][:].tolist() == [[x, 0] for x in (0, 512, 1024, 1536)]
        assert (len(file["features"]), file["features"].attrs["encoder"]) == (4, "test_resnet")
        assert [file["coords"].attrs[k] for k in ("patch_size_level0", "level0_magnification", "level0_width")] == [
            512,
            20,
            2048,
        ]
    facts = json.loads(pathtool("info", tmp_path / "s.tiff", "--json").out)
    assert (facts["kind"], facts["shape"], facts["mpp"]) == ("slide", [512, 2048], 0.5)


def test_impact_from_counts_and_from_an_audit(pathtool, tmp_path):
    point = ["ihc", "impact", "--sensitivity", 0.9, "--false-positive-rate", 0.48, "--json"]
    found = json.loads(pathtool(*point, "--positives", 380, "--negatives", 594).out)
    assert [found[key] for key in ("days_saved", "hours_saved", "extra_cost")] == pytest.approx([1054.5, 62.7, 3136.32])
    (tmp_path / "a.csv").write_text("IHC requested;Turnaround (days)\nyes;7\nyes;7,5\nyes;8\nno;4\nno;4,5\nno;5\n")
    found = json.loads(pathtool(*point, "--audit", tmp_path / "a.csv").out)
    assert found["audit"]["turnaround_hours"]["difference"] == 72
    assert (
        found["prices"]["turnaround_hours"]
        == found["audit"]["turnaround_hours"]["ci"][0]
        == pytest.approx(44.8, abs=0.1)
    )
    assert pathtool(*point).status == 2
