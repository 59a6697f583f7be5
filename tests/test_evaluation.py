"""The figures of an evaluation, on features whose answer is known."""

import h5py
import numpy as np
import pytest
import torch

import pathtool as api
from ihcreq import Settings
from mil3d import MILClassifier
from pathtool.triage.study import Design

QUICK = Design(MILClassifier(hidden=8, attention=4, pooling="none", epochs=15, learning_rate=0.01, random_state=0), 3)


def slice_cohort(folder, labels, signal, sites=None):
    """Two slices a patient, which look alike, so that a patient on both sides of a fold would be recognised."""
    (folder / "pt_files").mkdir()
    torch.manual_seed(0)
    lines = []
    for number, (label, shift) in enumerate(zip(labels, signal, strict=True)):
        look = 2 * torch.randn(24)
        for z in (10, 500):
            torch.save(look + torch.randn(4, 24) + shift, folder / f"pt_files/S{number}_{z}.pt")
            lines.append(f"P{number},S{number}_{z},{label},{sites[number] if sites else ''}")
    (folder / "t.csv").write_text("\n".join(["case_id,slide_id,label,site", *lines]))
    return folder / "t.csv"


def test_triage_is_at_chance_on_shuffled_labels(tmp_path):
    truth = np.arange(60) % 2
    table = slice_cohort(tmp_path, np.random.default_rng(0).permutation(truth), 4.0 * truth)
    found = api.evaluate_triage(table, tmp_path / "e", design=QUICK)
    assert found.auc_ci[0] < 0.5 < found.auc_ci[1]
    assert found.auc < 0.65
    assert "not enough evidence" in (tmp_path / "e/report.html").read_text("utf-8")


def test_a_plain_signal_is_found_with_its_threshold_chosen_inside_the_folds(tmp_path):
    truth = (np.arange(40) % 4 == 0).astype(int)
    found = api.evaluate_triage(slice_cohort(tmp_path, truth, 8.0 * truth), tmp_path / "e", design=QUICK)
    assert (found.auc, found.nested_f2, found.sensitivity, found.false_positive_rate) == (1, 1, 1, 0)
    assert [step.patients for step in found.learning_curve] == pytest.approx([7, 13, 27], abs=1)


def test_a_model_that_only_knows_the_site_is_found_out(tmp_path):
    site, flipped = np.arange(64) % 4, np.arange(64) >= 56
    truth = ((site < 2) ^ flipped).astype(int)
    looks = 6 * torch.randn(4, 24, generator=torch.Generator().manual_seed(1))
    table = slice_cohort(tmp_path, truth, looks[site], [f"site {n}" for n in site])
    found = api.evaluate_triage(table, tmp_path / "e", design=QUICK)
    assert found.auc > 0.75 > 0.65 > found.sites.held_out.auc
    assert [(row.site, row.patients, row.positives) for row in found.sites.rows][1:3] == [
        ("site 1", 16, 28),
        ("site 2", 16, 4),
    ]
    assert any("site alone predicts" in warning for warning in found.warnings)


def test_without_cases_a_patient_is_helped_once_and_a_stopped_evaluation_resumes(tmp_path, monkeypatch):
    random, lines = np.random.default_rng(0), ["patient,slide,ihc_requested"]
    for number in range(24):
        features = random.normal(size=(20, 16))
        features[:2] += 5 * (requested := number // 2 % 2)
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["features"], file["coords"] = features, 512 * np.indices((4, 5)).reshape(2, -1).T
        lines.append(f"p{number // 2},{number}.h5,{requested}")
    (tmp_path / "t.csv").write_text("\n".join(lines))

    def evaluate():
        return api.evaluate_ihc(
            api.Manifest(tmp_path / "t.csv", 0.5), tmp_path / "e", settings=Settings(members=2), folds=3
        )

    found = evaluate()
    everything = found.order_everything
    assert (found.cases, found.case, everything.days_saved, everything.extra_cost) == (12, None, 6 * 74 / 24, 12 * 11)
    assert everything.days_saved_ci[0] < 0.6 * everything.days_saved_ci[1]
    monkeypatch.setattr("pathtool.ihc.evaluate.hold_out", None)
    assert evaluate() == found


def test_ihc_leaves_one_patient_out_as_triage_does(pathtool, slides, tiny, rows, tmp_path):
    ran = pathtool(
        "ihc", "evaluate", slides / "manifest.csv", "--out", tmp_path, "--leave-one-out", "--members", 2, *tiny
    )
    assert ran.status == 0, ran.err
    assert len({row["fold"] for row in rows(tmp_path / "predictions.csv")}) == 12


@pytest.mark.parametrize("job", ["ihc", "triage"])
def test_options_that_a_trained_model_ignores_are_named(pathtool, job, tmp_path):
    command = [job, "evaluate", tmp_path / "none.csv", "--out", tmp_path / "out", "--model", tmp_path]
    assert ["are not used" in pathtool(*command, *more).err for more in ([], ["--seed", 3])] == [False, True]
