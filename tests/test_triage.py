import json
import re
import shutil

import numpy as np
import openslide
import pytest
import tifffile
import torch

from pathio import write_ome_zarr
from pathtool.phantom.biopsy import Lesion, PhantomBiopsy

UNSEEN = PhantomBiopsy(5, 240, 256, 512, 20, Lesion(100, 40))


@pytest.fixture(scope="module")
def voxels():
    return np.stack([UNSEEN.plane(z) for z in range(UNSEEN.n_slices)])


def as_tiff(path, voxels):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, voxels, imagej=True, metadata={"axes": "ZCYX"})
    return path


@pytest.fixture
def run(pathtool, biopsies, tmp_path):
    return lambda *more, out="out": pathtool(
        "triage", "run", *more, "--model", biopsies / "model", "--out", tmp_path / out
    )


def test_a_run_writes_every_promised_file(run, rows, tmp_path):
    name = "<img src=x> & co"
    UNSEEN.write(tmp_path / f"={name}.ome.zarr")
    assert run(tmp_path / f"={name}.ome.zarr").status == 0
    (summary,) = rows(tmp_path / "out" / "summary.csv")
    assert summary["volume"].startswith("'=")
    folder = tmp_path / "out" / summary["volume"][1:]
    profile, result = rows(folder / "profile.csv"), json.loads((folder / "result.json").read_text())
    assert list(profile[0])[:4] == ["slice", "depth_um", "risk", "patches"]
    assert (profile[0]["risk"], profile[0]["patches"], profile[5]["depth_um"]) == ("", "0", "100")
    assert len(result["selected"]) >= 3
    for chosen in result["selected"]:
        assert chosen["risk"] == float(profile[chosen["slice"]]["risk"])
        with openslide.OpenSlide(folder / "sections" / f"slice-{chosen['slice']:04}.tiff") as section:
            assert (section.dimensions, float(section.properties["openslide.mpp-x"])) == ((512, 256), 1)
    page = (folder / "report.html").read_text("utf-8")
    assert name not in page
    assert set(re.findall(r'src="(.{5})', page)) == {"data:"}
    assert "not a medical device" in page


def test_format_axis_order_and_channel_order_do_not_change_the_profile(run, voxels, tmp_path):
    UNSEEN.write(tmp_path / "a.ome.zarr")
    run(tmp_path / "a.ome.zarr")
    run(as_tiff(tmp_path / "b.tif", voxels), "--voxel-um", "20,1,1")
    turned = as_tiff(tmp_path / "c.tif", voxels[:, ::-1].transpose(2, 1, 0, 3))
    run(turned, "--voxel-um", "1,20,1", "--depth-axis", "y", "--nuclear", 1)
    assert len({(tmp_path / "out" / name / "profile.csv").read_text() for name in "abc"}) == 1


def test_an_empty_volume_has_no_risk_and_bad_inputs_stop_nothing(run, rows, voxels, tmp_path):
    inputs, medium = tmp_path / "in", np.random.default_rng(0).normal(120, 9, voxels.shape).astype(np.uint16)
    for name, content in {"empty": medium, "good": voxels, "swapped": voxels[:, ::-1], "sub/good": voxels}.items():
        as_tiff(inputs / f"{name}.tif", content)
    (inputs / "broken.tif").write_text("not a TIFF")
    ran = run(inputs, "--voxel-um", "20,1,1")
    summary = {row["volume"]: row for row in rows(tmp_path / "out" / "summary.csv")}
    statuses = {
        "empty": "no tissue",
        "in_good": "scored",
        "sub_good": "scored",
        "swapped": "failed",
        "broken": "failed",
    }
    assert (ran.status, {name: row["status"] for name, row in summary.items()}) == (1, statuses)
    assert summary["empty"]["risk"] == ""
    assert json.loads((tmp_path / "out/empty/result.json").read_text())["selected"] == []
    assert "--nuclear 1" in ran.err
    assert "Traceback" not in ran.err


def test_biopsies_that_are_all_called_data_keep_their_own_results(run, rows, voxels, tmp_path):
    for biopsy in ("A", "B"):
        assert run(as_tiff(tmp_path / biopsy / "data.tif", voxels), "--voxel-um", "20,1,1").status == 0
    assert {row["volume"] for row in rows(tmp_path / "out/summary.csv")} == {"A_data", "B_data"}


def test_results_and_models_are_replaced_only_when_asked(run, pathtool, biopsies, voxels, tmp_path):
    volume, profile = as_tiff(tmp_path / "v.tif", voxels), tmp_path / "out/v/profile.csv"
    assert run(volume, "--voxel-um", "20,1,1").status == 0
    before = profile.read_text()
    assert run(volume, "--voxel-um", "20,1,1").status == 0
    assert "Encoding" not in run(volume, "--voxel-um", "20,1,1", out="elsewhere").err
    as_tiff(volume, voxels[::-1])
    assert "--overwrite" in run(volume, "--voxel-um", "20,1,1").err
    assert profile.read_text() == before
    assert run(volume, "--voxel-um", "20,1,1", "--overwrite").status == 0
    assert profile.read_text() != before
    assert pathtool("triage", "train", biopsies / "labels.csv", "--out", biopsies / "model").status == 2
    assert pathtool("triage", "train", biopsies / "labels.csv", "--out", biopsies, "--overwrite").status == 2


def test_encode_fills_the_cache_that_run_reads(run, pathtool, tiny, tmp_path):
    UNSEEN.write(tmp_path / "v.ome.zarr")
    assert pathtool("encode", tmp_path / "v.ome.zarr", "--out", tmp_path / "features", *tiny).status == 0
    ran = run(tmp_path / "v.ome.zarr", "--cache", tmp_path / "features")
    assert (ran.status, "Encoding" in ran.err) == (0, False)


def test_a_damaged_model_is_refused(pathtool, biopsies, tmp_path):
    model = shutil.copytree(biopsies / "model", tmp_path / "model")
    with (model / "classifier.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"oops")
    ran = pathtool("triage", "run", biopsies / "volumes", "--model", model, "--out", tmp_path / "out")
    assert (ran.status, "damaged" in ran.err, (tmp_path / "out").exists()) == (1, True, False)


def test_from_sections_to_a_model_that_asks_for_what_no_file_can_confirm(pathtool, tiny, voxels, tmp_path):
    for number in range(2):
        as_tiff(tmp_path / "in" / f"{number}.tif", voxels + number)
    assert pathtool("triage", "sections", tmp_path / "in", "--out", tmp_path / "s", "--voxel-um", "20,1,1").status == 0
    table = tmp_path / "s" / "labels.csv"
    header, *lines = table.read_text().splitlines()
    grades = ["Low", "High", "", "low", "high", "low"]
    filled = [
        f"p{i // 3}" + line.replace(",,", f",{grade},", 1)
        for i, (line, grade) in enumerate(zip(lines, grades, strict=True))
    ]
    table.write_text("\n".join([header, *filled]))
    train = ["triage", "train", table, "--out", tmp_path / "m", "--hidden", 8, "--augmentations", 2, *tiny]
    assert "--high-risk" in pathtool(*train).err
    assert pathtool(*train, "--high-risk", "HIGH", "low").status == 2
    (tmp_path / "s/review.sqlite").touch()
    ran = pathtool(*train, "--high-risk", "HIGH")
    assert (ran.status, "grades given in the browser" in ran.err) == (0, True)
    assert json.loads((tmp_path / "m/model.json").read_text())["high_risk"] == ["high"]
    assert pathtool("triage", "sections", tmp_path / "in", "--out", tmp_path / "s").status == 2

    run = ["triage", "run", "--model", tmp_path / "m", "--out", tmp_path / "r"]
    assert "with --voxel-um 20.0,1.0,1.0, which" in pathtool(*run, as_tiff(tmp_path / "same.tif", voxels)).err
    assert pathtool(*run, tmp_path / "same.tif", "--voxel-um", "20,1,1").status == 0


def test_a_volume_unlike_training_is_flagged(run, rows, tmp_path):
    squares = (np.indices((256, 512)) // 32).sum(0) % 2 * 3000 + 100
    write_ome_zarr(
        tmp_path / "v.zarr",
        lambda z: np.stack([squares, squares]).astype(np.uint16),
        2,
        (1, 1, 1),
        ["nuclear", "eosin"],
    )
    assert "unlike the training data" in run(tmp_path / "v.zarr").err
    assert rows(tmp_path / "out/summary.csv")[0]["status"] == "unfamiliar"


def test_the_comparison_gives_both_tables_and_resumes(pathtool, rows, biopsies, tiny, tmp_path):
    command = ["triage", "evaluate", biopsies / "labels.csv", "--out", tmp_path, "--compare", "--folds", 3, *tiny]
    command += ["--hidden", 4, "--epochs", 1, "--augmentations", 1]
    assert pathtool(*command).status == 0
    first = (tmp_path / "metrics.json").read_text()
    metrics = json.loads(first)
    assert [row["encoder"] for row in metrics["encoders"]] == ["test_resnet", "test_resnet, augmented"]
    poolings = {row["pooling"]: row for row in metrics["poolings"]}
    assert [window["neighbours"] for window in poolings["weighted"]["windows"]] == [1, 2, 4, 8]
    assert poolings["none"]["auc_difference_ci"] == [0, 0]
    assert len({(row["patient"], row["fold"]) for row in rows(tmp_path / "predictions.csv")}) == 9
    next((tmp_path / "fits").rglob("*.json")).unlink()
    assert "Fitting 1 models" in pathtool(*command).err
    assert (tmp_path / "metrics.json").read_text() == first
    assert pathtool(*command, "--seed", 1).status == 2


def test_a_model_is_tested_only_on_new_patients(pathtool, biopsies, tmp_path):
    test = ["triage", "evaluate", "--model", biopsies / "model", "--out", tmp_path / "e"]
    assert "was trained on this very image" in pathtool(*test, biopsies / "labels.csv").err
    UNSEEN.write(tmp_path / "v.zarr")
    (tmp_path / "new.csv").write_text("patient,volume,depth_um,label\nx,v.zarr,40,0\nx,v.zarr,120,1\nx,v.zarr,200,0")
    assert pathtool(*test, tmp_path / "new.csv").status == 0
    assert json.loads((tmp_path / "e/metrics.json").read_text())["worst_grade"][0]["evenly_spaced"] == 1


def test_features_made_elsewhere(pathtool, rows, biopsies, tmp_path):
    (tmp_path / "pt_files").mkdir()
    torch.manual_seed(0)
    for number in range(8):
        for z in (11, 56, 100, 144, 189):
            torch.save(torch.randn(9, 2, 6) + 3 * (number % 2 and z == 100), tmp_path / f"pt_files/S{number}_A_{z}.pt")
    lines = [f"P{n},S{n}_A_100,{'tumor' if n % 2 else 'normal'}_tissue" for n in range(8)]
    (tmp_path / "t.csv").write_text("\n".join(["case_id,slide_id,label", *lines]))
    assert pathtool("triage", "train", tmp_path, "--out", tmp_path / "m").status == 0
    assert pathtool("triage", "run", tmp_path, "--model", tmp_path / "m", "--out", tmp_path / "r").status == 0
    top = rows(tmp_path / "r/summary.csv")[:4]
    assert {(row["volume"], row["slice"], row["depth_um"]) for row in top} == {
        (f"S{n}_A", "100", "90") for n in (1, 3, 5, 7)
    }
    ran = pathtool("triage", "run", tmp_path, "--model", biopsies / "model", "--out", tmp_path / "x")
    assert "is features made elsewhere" in ran.err


def test_a_search_encodes_few_slices_and_says_which(run, rows, tmp_path):
    PhantomBiopsy(5, 240, 256, 256, 1, Lesion(100, 40)).write(tmp_path / "v.ome.zarr")
    assert run(tmp_path / "v.ome.zarr", "--search", "--cache", tmp_path / "cache").status == 0
    result = json.loads((tmp_path / "out/v/result.json").read_text())
    read = {row["slice"]: row for row in rows(tmp_path / "out/v/profile.csv") if row["patches"]}
    assert {folder.name for folder in tmp_path.glob("cache/*/tissue/c/*")} == set(read)
    assert (result["slices_read"], result["widest_gap_um"]) == (len(read), 10)
    assert len(read) <= 49
    assert f"read {len(read)} of 240 slices" in (tmp_path / "out/v/report.html").read_text("utf-8")
    assert "--overwrite" in run(tmp_path / "v.ome.zarr").err
    assert run(tmp_path / "v.ome.zarr", out="whole").status == 0
    whole = rows(tmp_path / "whole/v/profile.csv")
    for index, row in read.items():
        assert float(row["own_risk"] or 0) == pytest.approx(float(whole[int(index)]["own_risk"] or 0), abs=1e-5)


def test_an_int8_model_carries_its_calibration_and_takes_no_other_precision(pathtool, biopsies, tiny, run, tmp_path):
    volume, model = biopsies / "volumes/patient-02.ome.zarr", tmp_path / "model"
    train = ["triage", "train", biopsies / "labels.csv", "--out", model, "--hidden", 8, "--epochs", 2]
    assert pathtool(*train, *tiny, "--precision", "int8").status == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATHFEAT_CACHE", str(tmp_path / "another machine"))
        ran = pathtool("triage", "run", volume, "--model", model, "--out", tmp_path / "out")
    assert (ran.status, "Compiling" in ran.err) == (0, False)
    assert json.loads((tmp_path / "out/patient-02/result.json").read_text())["settings"]["precision"] == "int8"
    refused = pathtool("triage", "run", volume, "--model", model, "--out", tmp_path / "no", "--precision", "fp32")
    assert (refused.status, "trained on int8" in refused.err) == (2, True)
    assert "trained on fp" in run(volume, "--precision", "int8", out="no").err


def test_a_table_gives_each_volume_its_own_settings(run, pathtool, tiny, voxels, tmp_path):
    as_tiff(tmp_path / "a.tif", voxels)
    as_tiff(tmp_path / "b.tif", voxels[:, ::-1].transpose(2, 1, 0, 3))
    (table := tmp_path / "mixed.csv").write_text('volume,voxel_um,depth_axis,nuclear\na.tif,,,\nb.tif,"1,20,1",y,1\n')
    assert pathtool("encode", table, "--voxel-um", "20,1,1", "--out", tmp_path / "features", *tiny).status == 0
    ran = run(table, "--voxel-um", "20,1,1", "--cache", tmp_path / "features")
    assert (ran.status, "Encoding" in ran.err) == (0, False)
    assert len({(tmp_path / "out" / name / "profile.csv").read_text() for name in "ab"}) == 1
    table.write_text("volume,depth_axis\na.tif,w\nnone.tif,\nb.tif,0\nb.tif,1\n")
    assert re.findall(r"row (\d)", run(table, out="never").err) == ["2", "3", "5"]


def test_a_result_says_where_the_tissue_breaks_off(run, voxels, tmp_path):
    for name, kept in {"whole": voxels, "cut": voxels[:7]}.items():
        ran = run(as_tiff(tmp_path / f"{name}.tif", kept), "--voxel-um", "20,1,1")
        assert re.findall("breaks off at (.*?),", ran.err) == ([] if name == "whole" else ["slice 6"])


def test_sections_keep_whose_each_volume_is(pathtool, biopsies, rows, tmp_path):
    volume = biopsies / "volumes" / "patient-01.ome.zarr"
    (tmp_path / "in.csv").write_text(f"volume,patient,patient_issuer\n{volume},7,North\n")
    assert pathtool("triage", "sections", tmp_path / "in.csv", "--out", tmp_path / "s").status == 0
    assert {(row["patient"], row["patient_issuer"]) for row in rows(tmp_path / "s/labels.csv")} == {("7", "North")}
