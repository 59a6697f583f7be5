import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mil3d import MILClassifier, linear


def fitted(bags, labels, **settings):
    return MILClassifier(linear=1, hidden=2, attention=2, epochs=1, random_state=0, **settings).fit(bags, labels)


def test_labels_that_are_noise_give_even_odds():
    bags = list(np.random.default_rng(0).normal(size=(120, 5, 200)))
    assert np.abs(fitted(bags[:60], np.arange(60) % 2).predict_risk(bags) - 0.5).mean() < 0.1


@pytest.mark.parametrize("patches", [1, 6])
def test_a_cohort_fitted_in_parts_is_nearly_as_good(patches, monkeypatch):
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    bags = list(random.normal(size=(200, patches, 20)) + 0.5 * labels[:, None, None])
    whole = fitted(bags[:100], labels[:100]).predict_risk(bags[100:])
    monkeypatch.setattr(linear, "_BAGS_AT_ONCE", 40)
    parts = fitted(bags[:100], labels[:100]).predict_risk(bags[100:])
    assert roc_auc_score(labels[100:], parts) > roc_auc_score(labels[100:], whole) - 0.03 > 0.85


def test_context_is_used_only_where_training_had_it():
    random, labels = np.random.default_rng(0), np.arange(120) % 2
    windows = list(random.normal(size=(120, 5, 2, 4)) + 0.4 * labels[:, None, None, None])
    centres = [window[2] for window in windows]
    deep = fitted(windows, labels)
    assert roc_auc_score(labels, deep.predict_risk(windows)) > roc_auc_score(labels, deep.predict_risk(centres)) + 0.1
    for flat in (fitted(centres, labels), fitted(windows, labels, pooling="none")):
        np.testing.assert_allclose(flat.predict_risk(windows), flat.predict_risk(centres))
