from pathlib import Path

import numpy as np
import pytest

from mil3d import Mil3dError, MILClassifier


def site(labels, seed, moved=False):
    random = np.random.default_rng(seed)
    bags = random.normal(size=(len(labels), 6, 12))
    bags[np.arange(len(labels)), :3, labels] += 3
    return list(bags * np.linspace(0.3, 3, 12) + 8 * np.cos(np.arange(12)) if moved else bags)


@pytest.mark.parametrize("pooling", ["hybrid", "rnn"])
def test_a_model_follows_moved_features_though_the_mix_differs_and_a_class_is_absent(pooling, tmp_path):
    labels, local = np.arange(90) % 3, np.repeat([0, 2], [16, 4])
    old = MILClassifier(pooling, hidden=32, attention=8, learning_rate=1e-2, high_risk=[2], random_state=0)
    unseen = site(labels, 2, moved=True)
    before = old.fit(site(labels, 0), labels).predict_proba(unseen)
    old.adapted(site(local, 1, moved=True), local).save(tmp_path / "m")
    new = MILClassifier.load(tmp_path / "m")
    assert new.score(unseen, labels) > 0.8 > 0.5 > old.score(unseen, labels)
    assert new.feature_range_.unfamiliar(np.vstack(unseen)).mean() < 0.1
    assert new.get_params() == old.get_params()
    np.testing.assert_array_equal(old.predict_proba(unseen), before)


def test_a_model_of_format_1_adapts_but_learns_no_new_label():
    old, labels = MILClassifier.load(Path(__file__).with_name("released") / "centred.safetensors"), np.arange(60) % 2
    bags, names = np.random.default_rng(0).normal(size=(60, 4, 3)), np.array(["low", "high"])[labels]
    bags[:, 0, 0] += 4 * labels
    bags = list(2 * bags + 10)
    assert old.adapted(bags[:20], names[:20]).score(bags[20:], names[20:]) > 0.85 > old.score(bags[20:], names[20:])
    with pytest.raises(Mil3dError, match=r"but not \['other'\]"):
        old.adapted(bags[:2], ["low", "other"])
