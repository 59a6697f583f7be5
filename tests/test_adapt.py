"""A model goes to a second site, whose features are shifted and stretched."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import pathtool as api
from ihcreq import Settings
from mil3d import MILClassifier

SIGNAL, GAIN, SHIFT = np.random.default_rng(0).uniform([[-3], [0.5], [4]], [[3], [2], [8]], (3, 32))


def site(folder, slides, seed, elsewhere=False, one_in=2):
    folder.mkdir()
    random, lines = np.random.default_rng(seed), ["patient,slide,ihc_requested,mpp"]
    for number in range(slides):
        features = random.normal(size=(20, 32))
        features[:2] += SIGNAL * (requested := int(number % one_in == 0))
        with h5py.File(folder / f"{number}.h5", "w") as file:
            file["features"] = features * GAIN + SHIFT if elsewhere else features
            file["coords"] = 512 * np.indices((4, 5)).reshape(2, -1).T
        lines.append(f"{seed}-{number},{number}.h5,{requested},0.5")
    (folder / "t.csv").write_text("\n".join(lines))
    return folder / "t.csv"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return api.train_ihc(site(folder / "slides", 24, 1), folder / "model", Settings(members=2)).folder


def test_an_adapted_model_assesses_what_the_old_one_refused(pathtool, first, tmp_path):
    local, later = site(tmp_path / "local", 20, 2, True), site(tmp_path / "later", 12, 3, True, one_in=4)
    ran = pathtool("ihc", "adapt", local, "--model", first, "--out", tmp_path / "new")
    assert (ran.status, ran.out.count("AUC on patients left out"), ran.out.count("\n  with ")) == (0, 1, 2), ran.err
    before, after = (api.evaluate_ihc(later, tmp_path / f"{m.name}-test", m) for m in (first, tmp_path / "new"))
    assert (before.not_assessed, after.not_assessed, after.auc) == (12, 0, 1)
    assert ["adapt the model" in " ".join(found.warnings) for found in (before, after)] == [True, False]
    card = api.load_model(tmp_path / "new").card
    assert (card.adaptation.unfamiliar_before, card.why_not_automatic()) == (1, None)
    assert "Local labels alone" in (tmp_path / "new/report.html").read_text("utf-8")
    for seen in (local, first.parent / "slides/t.csv"):
        with pytest.raises(api.PathtoolError, match="was trained on"):
            api.evaluate_ihc(seen, tmp_path / "never", tmp_path / "new")


def test_too_few_local_positives_promise_nothing(first, tmp_path):
    card = api.adapt_ihc(site(tmp_path / "local", 16, 2, True, one_in=4), first, tmp_path / "new").card
    assert "promises no sensitivity" in card.why_not_automatic()
    at_chance = card.but(training=card.training.but(held_out_auc_ci=(0.4, 1))).why_not_automatic()
    assert ("chance" in at_chance, "promises no sensitivity" in at_chance) == (True, True)


def test_a_model_that_orders_every_training_request_may_be_automatic(first, tmp_path):
    assert api.adapt_ihc(None, first, tmp_path / "new", sensitivity=1).card.why_not_automatic() is None


def test_the_threshold_moves_without_slides(pathtool, first, tmp_path):
    old, new = api.load_model(first), api.adapt_ihc(None, first, tmp_path / "new", sensitivity=0.5)
    assert new.requester.threshold == new.card.operating_point.threshold > old.requester.threshold
    assert (new.card.sensitivity, new.card.training) == (0.5, old.card.training)
    assert pathtool("ihc", "adapt", "--model", first, "--out", tmp_path / "same").status == 2
    assert pathtool("ihc", "adapt", "--model", first, "--out", first, "--sensitivity", 0.5, "--overwrite").status == 2

    released = Path(__file__).parent / "released/ihc-model"
    moved = api.adapt_ihc(None, released, tmp_path / "older", sensitivity=0.6)
    assert (moved.requester.threshold, moved.source.encoder.name) == (pytest.approx(0.4977516), "test_resnet")
    with pytest.raises(api.PathtoolError, match=r"0\.6, 0\.75, 0\.9"):
        api.adapt_ihc(None, released, tmp_path / "never", sensitivity=0.95)


def test_a_triage_model_is_brought_into_register(pathtool, tmp_path):
    def slices(name, seed, elsewhere):
        (folder := tmp_path / name / "pt_files").mkdir(parents=True)
        random = np.random.default_rng(seed)
        for number in range(16):
            features = random.normal(size=(8, 32)) + SIGNAL * (number % 2)
            torch.save(torch.tensor(features * GAIN + SHIFT if elsewhere else features), folder / f"S{number}_1.pt")
        lines = [f"{name}{number},S{number}_1,{number % 2}" for number in range(16)]
        (folder.parent / "t.csv").write_text("\n".join(["case_id,slide_id,label", *lines]))
        return folder.parent

    old = api.train_triage(slices("first", 0, False), tmp_path / "old", MILClassifier(hidden=8, attention=4))
    ran = pathtool("triage", "adapt", slices("local", 1, True), "--model", old.folder, "--out", tmp_path / "new")
    assert (ran.status, ran.out.count("AUC on patients left out"), ran.out.count("\n  with ")) == (0, 1, 2), ran.err
    later = slices("later", 2, True)
    before, after = (api.run_triage(later, tmp_path / m, tmp_path / f"{m}-out").done for m in ("old", "new"))
    assert {result.status for result in before.values()} == {"unfamiliar"}
    assert all(result.status == "scored" and (result.risk > 0.5) == int(name[1:]) % 2 for name, result in after.items())
    assert api.load_model(tmp_path / "new").card.adaptation.unfamiliar_before == 1
