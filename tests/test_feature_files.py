"""The IHC commands on other tools' feature files."""

import json

import h5py
import numpy as np
import pytest
import shapely

from pathio import read_annotations

GRID = np.indices((6, 5)).reshape(2, -1).T * 512 + (1000, 300)
"""x, y at 0.5 um a pixel. Tile 7 is the focus."""
FOCUS = shapely.box(*GRID[7], *(GRID[7] + 512))


def write(path, seed, ambiguous, tool="TRIDENT", network=0, encoder="uni_v1", side=512):
    usual, unusual = np.random.default_rng(1000 + network).normal(0, 2, (2, 256))
    features = usual + np.random.default_rng(seed).normal(0, 1, (len(GRID), 256))
    features[7] += ambiguous * unusual
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        if tool == "STAMP":
            file["feats"], file["coords"] = features.astype(np.float16), GRID / 2
            file.attrs.update(unit="um", tile_size_um=256, extractor=encoder)
        else:
            file["features"], file["coords"] = features, GRID
        if tool == "TRIDENT":
            file["coords"].attrs.update(patch_size=256, patch_size_level0=side, level0_magnification=20)
            file["features"].attrs["encoder"] = encoder
    return path


def cohort(folder, tool, seed=0):
    geometry = shapely.geometry.mapping(FOCUS.buffer(-100))
    (folder / "focus.geojson").write_text(json.dumps({"type": "Feature", "geometry": geometry}))
    lines = ["patient,slide,ihc_requested,annotations,mpp"]
    for n in range(seed, seed + 12):
        write(folder / f"h5/{n}.h5", n, n % 2, tool)
        lines.append(f"p{n},h5/{n}.h5,{n % 2},{'focus.geojson' * (n % 2)},{'' if tool == 'TRIDENT' else 0.5}")
    (folder / "m.csv").write_text("\n".join(lines))
    return folder / "m.csv"


def result(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize("tool", ["CLAM", "TRIDENT", "STAMP"])
def test_train_run_and_test_on_feature_files(pathtool, rows, tmp_path, tool):
    model, out = ["--model", tmp_path / "model"], tmp_path / "out"
    ran = pathtool("ihc", "train", cohort(tmp_path, tool), "--out", tmp_path / "model", "--members", 2)
    assert ran.status == 0, ran.err
    write(tmp_path / "new/yes.h5", 50, True, tool)
    write(tmp_path / "new/no.h5", 51, False, tool)
    write(tmp_path / "new/other.h5", 52, False, tool, network=1, encoder="resnet50")
    (tmp_path / "new/torn.h5").write_bytes((tmp_path / "new/no.h5").read_bytes()[:9000])
    assert pathtool("ihc", "run", tmp_path / "new", *model, "--out", out, "--mpp", 0.5).status == 1
    decisions = {row["slide"]: row["decision"] for row in rows(out / "decisions.csv")}
    assert [decisions[name] for name in ("other", "torn")] == ["not_assessed"] * 2
    assert result(out / "yes")["score"] > result(out / "no")["score"]
    assert read_annotations(out / "yes/foci.geojson")[0].geometry.equals(FOCUS)
    assert any("name their encoder" in text for text in result(out / "yes")["warnings"]) == (tool == "CLAM")
    ran = pathtool("ihc", "evaluate", cohort(tmp_path, tool, seed=100), *model, "--out", tmp_path / "e")
    assert ran.status == 0, ran.err
    assert json.loads((tmp_path / "e/metrics.json").read_text())["auc"] > 0.9


def test_cross_validation_on_feature_files(pathtool, tmp_path):
    manifest = cohort(tmp_path, "TRIDENT")
    ran = pathtool("ihc", "evaluate", manifest, "--out", tmp_path / "e", "--folds", 3, "--members", 2)
    assert (ran.status, json.loads((tmp_path / "e/metrics.json").read_text())["slides"]) == (0, 12)
    assert "--kind heads" in pathtool("ihc", "train", manifest, "--out", tmp_path / "m", "--kind", "resattn").err


@pytest.mark.parametrize(
    ("tool", "odd", "message"),
    [
        ("TRIDENT", {"encoder": "resnet50"}, "from the encoder resnet50, not uni_v1"),
        ("TRIDENT", {"side": 256}, "from tiles of 128 um, not 256"),
        ("TRIDENT", {"tool": "STAMP"}, "made by STAMP, not TRIDENT"),
        ("CLAM", {"tool": "CLAM", "network": 1}, "look like another encoder's"),
    ],
)
def test_kinds_of_features_never_mix(pathtool, tmp_path, tool, odd, message):
    manifest = cohort(tmp_path, tool)
    write(tmp_path / "h5/4.h5", 4, False, **odd)
    ran = pathtool("ihc", "train", manifest, "--out", tmp_path / "m")
    assert (ran.status, ran.err.count("  row ")) == (1, 1)
    assert "row 6: its features" in ran.err
    assert message in ran.err


def test_our_own_files_train_a_model_that_takes_no_slides_and_the_reverse(pathtool, rows, slides, tiny, tmp_path):
    assert pathtool("encode", slides / "slides", "--out", tmp_path / "slides", "--format", "h5", *tiny).status == 0
    text = (slides / "manifest.csv").read_text().replace(".tiff", ".h5").replace("outlines/", f"{slides}/outlines/")
    (tmp_path / "m.csv").write_text(text)
    ran = pathtool("ihc", "train", tmp_path / "m.csv", "--out", tmp_path / "model", "--members", 2)
    assert "with 6 foci" in ran.out, ran.err
    for given, model in ((tmp_path / "slides/patient-01.h5", slides), (slides / "slides/patient-01.tiff", tmp_path)):
        ran = pathtool("ihc", "run", given, "--model", model / "model", "--out", tmp_path / "out")
        assert (ran.status, "feature file, but" in ran.err) == (1, True)
