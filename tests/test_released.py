"""What version 1 stored opens whole, and its models give the answers that they gave."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import pathtool as api
from pathfeat import FeatureStore
from pathio import stamp
from pathtool.phantom.biopsy import PhantomBiopsy, random_lesion
from pathtool.phantom.slide import PhantomSlide

RELEASED = Path(__file__).parent / "released"
NAMES = {"triage": "biopsy.ome.zarr", "ihc": "focus.tiff"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    PhantomBiopsy(7, 200, 256, 512, 20, random_lesion(7, 200, (40, 80))).write(folder / "biopsy.ome.zarr")
    PhantomSlide(1, True).write(folder / "focus.tiff")
    return folder


@pytest.fixture
def as_left(inputs, tmp_path):
    """A job's results and input, as if version 1 had run here: it knew a file by its path and times."""

    def place(job):
        source, results = tmp_path / NAMES[job], shutil.copytree(RELEASED / f"{job}-results", tmp_path / "results")
        (shutil.copytree if job == "triage" else shutil.copy)(inputs / source.name, source)
        file = results / source.name.split(".")[0] / "result.json"
        old, new = json.loads(file.read_text())["input"]["fingerprint"], stamp([source])
        file.write_text(file.read_text().replace(old, new).replace("/data", tmp_path.as_posix()))
        with closing(sqlite3.connect(results / "review.sqlite")) as database, database:
            database.execute("UPDATE entries SET image = replace(image, ?, ?)", (old, new))
        return source, results

    return place


def test_a_triage_model_gives_the_same_answers(inputs, tmp_path):
    before = api.load_results(RELEASED / "triage-results")["biopsy"]
    selection = api.Selection(top=1)
    now = api.run_triage(inputs / NAMES["triage"], RELEASED / "triage-model", tmp_path, selection=selection)
    assert (before.selected[0].slice, before.risk) == (4, 0.825572)
    assert now.done["biopsy"].selected[0].slice == 4
    for name, values in before.table().items():
        np.testing.assert_allclose(now.done["biopsy"].table()[name], values, atol=2e-3)


def test_an_ihc_model_gives_the_same_answers(inputs, tmp_path):
    before = api.load_results(RELEASED / "ihc-results")["focus"]
    now = api.run_ihc(inputs / NAMES["ihc"], RELEASED / "ihc-model", tmp_path).done["focus"]
    assert (before.decision, len(before.foci), before.tiles) == ("request", 2, 21)
    assert (now.decision, now.score) == ("request", pytest.approx(before.score, abs=1e-3))
    assert now.outlines() == before.outlines()
    for name, values in before.table().items():
        np.testing.assert_allclose(now.table()[name], values, atol=2e-3)


@pytest.mark.parametrize(("job", "table", "labels"), [("triage", "labels.csv", "01"), ("ihc", "manifest.csv", "1")])
def test_results_and_grades_outlive_the_upgrade_and_then_a_move(as_left, pathtool, rows, tmp_path, job, table, labels):
    (source, results), more = as_left(job), ["--top", 1] if job == "triage" else []
    run = [job, "run", "--model", RELEASED / f"{job}-model", "--out", results, *more]
    before = {name: (result.outcome, result.urgency) for name, result in api.load_results(results).items()}
    assert before["broken"] == ("not_assessed", None)
    assert pathtool("review", results, "--export", tmp_path / "untouched").status == 0
    (tmp_path / "archive").mkdir()
    for step in ("upgraded", "moved"):
        ran = pathtool(*run, source if step == "upgraded" else source.rename(tmp_path / "archive" / source.name))
        assert (ran.status, "Encoding" in ran.err) == (0, False)
        assert {name: (r.outcome, r.urgency) for name, r in api.load_results(results).items()} == before
        assert pathtool("review", results, "--export", tmp_path / step).status == 0
        assert "".join(row.get("label") or row["ihc_requested"] for row in rows(tmp_path / step / table)) == labels


def test_a_feature_store_opens_and_is_used_again(as_left, pathtool, tmp_path):
    source, _ = as_left("triage")
    stores = {path.name.split(".")[0]: FeatureStore(path) for path in (RELEASED / "features").iterdir()}
    assert sum(len(stores["focus"].read("tissue", row)[0]) for row in range(3)) == 21
    old = stores["biopsy"]
    described = old.description | {"input": str(source), "fingerprint": stamp([source])}
    here = FeatureStore.find_or_create(tmp_path / "cache", "biopsy", (old.groups, old.cells), described)
    for array in filter(Path.is_dir, old.path.iterdir()):
        shutil.copytree(array, here.path / array.name)
    model = RELEASED / "triage-model"
    ran = pathtool("triage", "run", source, "--model", model, "--out", tmp_path / "new", "--cache", tmp_path / "cache")
    assert (ran.status, "Encoding" in ran.err, "slice 4 (risk 0.83" in ran.out) == (0, False, True)


def test_the_example_in_version_1s_readme_runs_unchanged(tiny_by_default, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec((RELEASED / "example.txt").read_text(), {})
    assert re.fullmatch(r"\{'slice': \d+, 'depth_um': .*\} \{\}\n", capsys.readouterr().out)


def test_a_model_still_knows_its_patients(pathtool, inputs, tmp_path):
    (tmp_path / "t.csv").write_text(f"patient,slide,ihc_requested\npatient-01,{inputs / 'focus.tiff'},1\n")
    ran = pathtool("ihc", "evaluate", tmp_path / "t.csv", "--model", RELEASED / "ihc-model", "--out", tmp_path / "e")
    assert "was trained on this patient" in ran.err
