"""The demo as a user runs it, and its models on real files."""

import json
import os
import subprocess
import sys

import shapely

from pathio import read_annotations
from pathtool.phantom.biopsy import random_lesion
from pathtool.phantom.slide import PhantomSlide


def test_the_demo_finds_the_lesion_and_the_focus(demo, rows):
    result = json.loads((demo / "triage/results/unseen/result.json").read_text())
    assert random_lesion(0, 400, (20, 60)).is_cut_at(result["selected"][0]["depth_um"])
    assert result["warnings"] == []
    decisions = rows(demo / "ihc/results/decisions.csv")
    assert [row["decision"] for row in decisions[:3]] == ["request"] * 3
    assert "no_request" in [row["decision"] for row in decisions[3:]]
    top = read_annotations(demo / "ihc/results/unseen-with-focus-1/foci.geojson")[0]
    assert shapely.intersects(top.geometry, PhantomSlide(0, ambiguous=True).focus())


def test_a_run_looks_up_no_host_and_opens_no_connection(demo, tiny, tmp_path):
    script = """
import sys
sys.addaudithook(lambda event, args: event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname",
    "socket.sendto") and print("NETWORK", event, args))
from pathtool.cli.app import main
main()
"""
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    for job, given in (("triage", "volumes/patient-01.ome.zarr"), ("ihc", "slides/patient-01.tiff")):
        command = [job, "run", demo / job / given, "--model", demo / job / "model", "--out", tmp_path / job]
        ran = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, env=environment)
        assert (ran.returncode, "report.html" in ran.stdout, "NETWORK" in ran.stdout) == (0, True, False)
    # Converting and calibrating are where OpenVINO and NNCF would report.
    environment["PATHFEAT_CACHE"] = str(tmp_path / "compiled")
    command = ["encode", demo / job / given, "--out", tmp_path / "features", "--precision", "int8", *tiny]
    ran = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, env=environment)
    assert (ran.returncode, "Compiling" in ran.stderr, "NETWORK" in ran.stdout) == (0, True, False)


def test_real_volumes(real_data, demo, pathtool, rows, tmp_path):
    run = ["triage", "run", "--model", demo / "triage/model", "--out", tmp_path]
    assert pathtool(*run, real_data / "otls/prostate_plane", "--voxel-um", "1,1,1").status == 0
    assert pathtool(*run, real_data / "volumes/brain_two_channel", "--voxel-um", "5,2,2").status == 0
    assert "only one channel" in pathtool(*run, real_data / "otls/prostate_nerve_stack").err
    assert [row["status"] for row in rows(tmp_path / "summary.csv")] == ["failed", "unfamiliar", "unfamiliar"]


def test_real_slides_get_the_right_reason(real_data, demo, pathtool, tmp_path):
    assert pathtool("ihc", "run", real_data / "slides", "--model", demo / "ihc/model", "--out", tmp_path).status == 0
    codes = {path.parent.name: json.loads(path.read_text())["reason_code"] for path in tmp_path.glob("*/result.json")}
    assert codes == {
        "CMU-1-Small-Region": "unfamiliar",
        "camelyon_jpeg": "too_coarse",
        "panda-006f6aa3": "unfamiliar",
        "panda-006f6aa3_mask": "not_he",
        "tcga-cr-7395-01a-01-ts1": "no_pixel_size",
        "test3-DAPI-2-(387)": "not_he",
    }


def test_carp3ds_own_features(real_data, pathtool, rows, tmp_path):
    folder, quick = real_data / "otls/carp3d_features", ["--epochs", 4, "--hidden", 32]
    assert pathtool("triage", "train", folder / "prostate_labels.csv", "--out", tmp_path / "m", *quick).status == 0
    assert pathtool("triage", "run", folder, "--model", tmp_path / "m", "--out", tmp_path / "r").status == 0
    assert len(rows(tmp_path / "r/summary.csv")) == 11
    assert pathtool("triage", "evaluate", folder, "--out", tmp_path / "e", "--leave-one-out", *quick).status == 0
    low, high = json.loads((tmp_path / "e/metrics.json").read_text())["auc_ci"]
    assert high - low > 0.4
