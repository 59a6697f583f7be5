import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mil3d import nested
from mil3d.folds import patient_folds
from mil3d.nested import Split, choose_within_folds, nested_splits, site_splits, splits, with_fewer_patients

PATIENTS = np.arange(60) // 2
LABELS = PATIENTS % 2
FOLDS = patient_folds(LABELS, PATIENTS)


def choices(labels):
    """Of eight candidates that know nothing but what they were fitted to, which they have learned by heart."""

    def candidate(seed):
        noise = np.random.default_rng(seed).random(len(labels))

        def predict(training):
            risk = np.where(training, labels, (noise + labels[training] @ noise[training]) % 1)
            return np.column_stack([1 - risk, risk])

        return predict

    return choose_within_folds([candidate(seed) for seed in range(8)], labels, [False, True], FOLDS, FOLDS)


def leaks():
    """Whether any fold's own labels change what is said of it."""
    before = choices(LABELS)
    for fold in splits(FOLDS):
        after = choices(np.where(fold.test, 1 - LABELS, LABELS))
        if any((getattr(before, n) != getattr(after, n))[fold.test].any() for n in ("risk", "called", "calibrated")):
            return True
    return False


def test_no_fold_has_a_say_in_its_own_choices():
    assert not leaks()


def test_a_leak_into_the_inner_folds_would_be_caught(monkeypatch):
    def leaky(folds, among=None):
        return [Split(folds != folds[split.test][0], split.test) for split in splits(folds, among)]

    monkeypatch.setattr(nested, "splits", leaky)
    assert leaks()


def test_the_better_candidate_and_its_threshold_are_found():
    def constant(risk):
        return lambda training: np.column_stack([1 - risk, risk])

    found = choose_within_folds(
        [constant(0.3 - 0.1 * LABELS), constant(0.1 + 0.1 * LABELS)], LABELS, [False, True], FOLDS, FOLDS
    )
    assert (found.chosen, found.called.tolist()) == ([1] * 5, LABELS.astype(bool).tolist())
    assert len({split.training.tobytes() for split in nested_splits(FOLDS, FOLDS)}) == 15


@given(st.lists(st.integers(0, 14), min_size=60, max_size=60))
def test_a_held_out_site_shares_nothing_with_training(sites):
    sites, parts = np.array(sites), site_splits(sites, PATIENTS)
    assert len(parts) <= 10
    assert (sum(part.test for part in parts) == 1).all()
    for part in parts:
        assert all(not set(names[part.training]) & set(names[part.test]) for names in (sites, PATIENTS))


def test_a_learning_curve_drops_whole_patients_of_both_classes():
    fold = splits(FOLDS)[0]
    quarter, half = (with_fewer_patients(fold, share, LABELS, PATIENTS).training for share in (0.25, 0.5))
    assert [np.bincount(LABELS[kept]).tolist() for kept in (quarter, half)] == [[6, 6], [12, 12]]
    assert (quarter <= half).all()
    assert (half <= fold.training).all()
