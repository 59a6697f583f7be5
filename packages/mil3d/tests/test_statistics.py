import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import fbeta_score, roc_auc_score

from mil3d import Mil3dError
from mil3d.calibration import Platt, fit_temperature, reliability, soften
from mil3d.folds import patient_folds
from mil3d.metrics import Bootstrap, auc, best_f2, f2, f2_threshold, reader_kappa

seeds = st.integers(0, 10_000)


@given(seeds)
def test_weighted_statistics_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, scores, weights = np.arange(20) % 3 == 0, random.random(20).round(1), random.integers(1, 4, (1, 20)) * 1.0
    assert auc(truth, scores, weights)[0] == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights[0]))
    each = [fbeta_score(truth, scores >= t, beta=2, sample_weight=weights[0]) for t in set(scores)]
    assert best_f2(truth, scores, weights)[0] == pytest.approx(max(each))
    ones = np.ones((1, 20))
    assert f2(truth, scores >= f2_threshold(truth, scores), ones) == pytest.approx(best_f2(truth, scores, ones))


def test_more_slices_of_the_same_patients_do_not_narrow_the_interval():
    truth = np.arange(30) % 2
    scores = truth + np.random.default_rng(0).normal(size=30)
    once = Bootstrap(truth, np.arange(30))
    tenfold = Bootstrap(truth.repeat(10), np.arange(30).repeat(10))
    assert tenfold.estimate(auc, scores.repeat(10)) == pytest.approx(once.estimate(auc, scores))
    assert once.difference(auc, scores, 2 * scores) == (0, 0, 0)


@given(seeds, st.sampled_from([3, 5, None]))
def test_folds_keep_patients_whole_and_every_class_in_training(seed, count):
    random = np.random.default_rng(seed)
    patients = np.concatenate([np.arange(6), random.integers(0, 12, 20)])
    labels = np.concatenate([[0, 0, 0, 0, 1, 1], random.random(20) < 0.1])
    folds = patient_folds(labels, patients, count, seed)
    assert len(set(zip(patients, folds, strict=True))) == len(set(patients))
    assert len(set(folds)) == (count or len(set(patients)))
    assert all(len(set(labels[folds != fold])) == 2 for fold in folds)


def test_a_class_of_one_patient_cannot_be_cross_validated():
    with pytest.raises(Mil3dError, match="two patients"):
        patient_folds([0, 0, 1, 1], ["a", "b", "c", "c"])


def test_calibration_recovers_known_distortions():
    random = np.random.default_rng(0)
    odds = random.normal(0, 2, 20_000)
    true = 1 / (1 + np.exp(-odds))
    truth = random.random(len(odds)) < true
    overconfident = soften(np.column_stack([1 - true, true]), 1 / 3)
    assert fit_temperature(truth.astype(int), overconfident) == pytest.approx(3, rel=0.1)
    assert reliability(truth, true).expected_error < 0.02 < 0.1 < reliability(truth, overconfident[:, 1]).expected_error
    shifted = Platt.fit(2 * odds + 1, truth, prevalence=0.2)
    assert shifted.log_odds([1.0, 3.0]) == pytest.approx(np.log(0.25) + np.array([0, 1]), abs=0.1)


def test_kappa():
    pairs = [(1, 1)] * 4 + [(0, 0)] * 4 + [(0, 1), (1, 0)]
    assert reader_kappa([{"a": a, "b": b} for a, b in pairs]) == pytest.approx(0.6)
    assert reader_kappa([{"a": 1}, {"a": 0}]) is None


def test_a_weight_in_reliability_is_a_repeat():
    truth, stated, repeats = np.array([0, 1, 0, 1, 1]), np.array([0.1, 0.15, 0.7, 0.75, 0.9]), [3, 1, 2, 1, 4]
    weighted = reliability(truth, stated, weights=repeats)
    repeated = reliability(truth.repeat(repeats), stated.repeat(repeats))
    for name in ("brier", "expected_error", "predicted", "observed"):
        assert getattr(weighted, name) == pytest.approx(getattr(repeated, name))
    assert weighted.counts == [2, 2, 1]
