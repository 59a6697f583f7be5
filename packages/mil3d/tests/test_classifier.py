import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

from mil3d import POOLINGS, Augmented, Mil3dError, MILClassifier, fit_many, pad_bags
from mil3d.many import fit_together


def cohort(count=40, classes=2, depth=None, seed=0):
    """A bag's first patch marks its class, unless that is 0."""
    random, labels = np.random.default_rng(seed), np.arange(count) % classes
    bags = [random.normal(size=(random.integers(3, 9), 6)).astype(np.float32) for _ in labels]
    for bag, label in zip(bags, labels, strict=True):
        bag[0, label] += 8 * bool(label)
    if depth:
        bags = [
            [None if i % 3 else random.normal(size=(2, 6)), bag, random.normal(size=(4, 6))]
            for i, bag in enumerate(bags)
        ]
    return bags, labels


def small(pooling="hybrid", **more):
    return MILClassifier(pooling, hidden=16, attention=8, learning_rate=1e-2, random_state=0).set_params(**more)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_every_pooling_learns_and_attends_to_the_marked_patch(pooling):
    model, (bags, labels) = small(pooling).fit(*cohort(80, depth=3)), cohort(depth=3, seed=1)
    assert roc_auc_score(labels, model.predict_risk(bags)) > 0.95
    assert np.mean([found.attention[1].argmax() == 0 for found in model.explain(bags[1::2])]) > 0.8


def test_it_works_inside_scikit_learn_with_three_named_classes():
    bags, labels = cohort(60, classes=3)
    names = np.array(["low", "high", "higher"])[labels]
    assert (cross_val_predict(small(), bags, names, cv=3) == names).mean() > 0.85
    search = GridSearchCV(small(linear=0), {"learning_rate": [1e-9, 1e-2]}, cv=2, scoring="roc_auc").fit(*cohort())
    assert search.best_params_ == {"learning_rate": 1e-2}
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(bags)


def test_which_label_is_risky_is_never_guessed():
    bags, labels = cohort(12, classes=3)
    model = small(epochs=1).fit(bags, np.array(["low", "high", "higher"])[labels])
    with pytest.raises(Mil3dError, match="high_risk"):
        model.predict_risk(bags)
    risk = model.set_params(high_risk=["high", "higher"]).predict_risk(bags)
    np.testing.assert_allclose(risk, 1 - model.predict_proba(bags)[:, 2])


def test_a_seed_decides_the_model_and_leaves_the_callers_generator_alone():
    (bags, labels), state = cohort(), torch.get_rng_state()
    first, again, other = (small(epochs=2, random_state=s).fit(bags, labels).predict_proba(bags) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_every_form_of_bag_gives_the_same_model():
    bags, labels = cohort(16)
    forms = [
        lambda b: lambda: b,
        lambda b: [lambda: b],
        torch.tensor,
        np.ndarray.tolist,
        lambda b: Augmented(b[:, None]),
    ]
    expected = small(epochs=2).fit(bags, labels).predict_proba(bags)
    for form in forms:
        given = [form(bag) for bag in bags]
        np.testing.assert_array_equal(small(epochs=2).fit(given, labels).predict_proba(given), expected)


def test_training_draws_variants_and_prediction_takes_the_plain_one():
    bags, labels = cohort(80)
    noise = [np.random.default_rng(i).normal(size=bag.shape) for i, bag in enumerate(bags)]
    variants = [Augmented(np.stack([plain, bag, bag], 1)) for plain, bag in zip(noise, bags, strict=True)]
    model = small().fit(variants, labels)
    assert roc_auc_score(labels, model.predict_risk(bags)) > 0.95
    np.testing.assert_array_equal(model.predict_proba(variants), model.predict_proba(noise))


@pytest.mark.parametrize("pooling", ["weighted", "hybrid"])
def test_each_slices_evidence_adds_up_to_the_logits(pooling):
    bags, labels = cohort(depth=3)
    for found in small(pooling, epochs=2, temperature=2.0).fit(bags, labels).explain(bags[:3]):
        np.testing.assert_allclose(torch.tensor(found.evidence.sum(0)).softmax(0), found.probabilities, atol=1e-6)


def test_an_ensemble_has_a_spread_and_survives_saving(tmp_path):
    bags, labels = cohort()
    model = small(epochs=1, members=3).fit(bags, labels.astype(str))
    assert model.explain(bags[:1])[0].spread.min() > 0
    model.save(tmp_path / "m")
    loaded = MILClassifier.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(bags), model.predict_proba(bags))
    assert (loaded.get_params(), loaded.classes_.tolist()) == (model.get_params(), ["0", "1"])
    whole = (tmp_path / "m").read_bytes()
    for damaged in (whole[:-8], whole[:-1] + bytes([whole[-1] ^ 1])):
        (tmp_path / "m").write_bytes(damaged)
        with pytest.raises(Mil3dError, match="train it again"):
            MILClassifier.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((0, 6)), "Bag 3 is empty"),
        ([], "Bag 3 is empty"),
        ([np.ones((2, 6)), None, np.ones((2, 6))], "Bag 3 is empty"),
        (np.full((2, 6), np.nan), "Bag 3 holds NaN"),
        (np.ones((2, 7)), "7 features a patch, but 6"),
        (np.ones(6), r"shape \(6,\)"),
        (np.ones((4, 1, 6)), "slices or variants"),
    ],
)
def test_a_bad_bag_is_named(bad, message):
    bags, labels = cohort(8)
    fitted = small(epochs=1).fit(bags, labels)
    bags[3] = bad
    for use in (lambda: small().fit(bags, labels), lambda: fitted.predict(bags)):
        with pytest.raises(Mil3dError, match=message):
            use()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1] * 24, "two classes"),
        *((["a", "b", gap] * 8, "missing for 8 of the bags, first for bag 2") for gap in (np.nan, None, "", "nan")),
        ([0, 1, np.nan] * 8, "missing"),
        (np.linspace(0, 1, 24), "MILRegressor"),
        (np.random.default_rng(0).integers(1, 40, 24), "MILSurvival"),
        (np.zeros(24, [("event", bool), ("time", float)]), "MILSurvival"),
    ],
)
def test_what_are_not_classes_is_refused(labels, message):
    with pytest.raises(Mil3dError, match=message):
        small().fit(cohort(24)[0], labels)


def test_an_interrupted_fit_leaves_the_model_as_it_was():
    (bags, labels), reads = cohort(), iter(range(5))

    def tiring():
        if next(reads, None) is None:
            raise KeyboardInterrupt
        return bags[1]

    fresh, fitted = small(), small().fit(bags, labels)
    before = fitted.predict_proba(bags)
    for model in (fresh, fitted):
        reads = iter(range(5))
        with pytest.raises(KeyboardInterrupt):
            model.fit([bags[0], tiring, *bags[2:]], np.arange(40) % 3)
    np.testing.assert_array_equal(fitted.predict_proba(bags), before)
    assert fitted.classes_.tolist() == [0, 1]
    with pytest.raises(NotFittedError):
        fresh.predict(bags)


@pytest.mark.parametrize("settings", [{}, {"epochs": 1, "batch_size": 40}])
def test_a_fit_that_diverges_is_refused(settings):
    with pytest.raises(Mil3dError, match="diverged"):
        small(learning_rate=1e30, **settings).fit(*cohort())


def test_a_file_holds_the_parameters_that_its_weights_were_fitted_with(tmp_path):
    bags, labels = cohort(depth=3)
    model = small(epochs=1, class_weight={1: 2.0}).fit(bags, labels)
    fitted = model.get_params()
    model.set_params(pooling="weighted", hidden=4, members=3, linear=0.1, temperature=2.0).save(tmp_path / "m")
    loaded = MILClassifier.load(tmp_path / "m")
    assert loaded.get_params() == fitted | {"temperature": 2.0}
    assert loaded.history_ == model.history_
    np.testing.assert_array_equal(loaded.predict_proba(bags), model.predict_proba(bags))


@pytest.mark.parametrize("pooling", ["centred", "rnn"])
def test_a_model_of_format_1_keeps_its_pooling_and_its_answers(pooling, tmp_path):
    folder = Path(__file__).with_name("released")
    answers = json.loads((folder / "answers.json").read_text())
    bags, old = list(np.array(answers["bags"])), MILClassifier.load(folder / f"{pooling}.safetensors")
    old.save(tmp_path / "m")
    for model in (old, MILClassifier.load(tmp_path / "m")):
        assert model.pooling == pooling
        np.testing.assert_allclose(model.predict_risk(bags), answers[pooling]["risk"], atol=1e-6)
        np.testing.assert_allclose(model.risk_profile(bags[1], [0, 40, 80]), answers[pooling]["profile"], atol=1e-6)


@pytest.mark.parametrize("pooling", sorted(set(POOLINGS) - {"hybrid"}))
def test_every_other_pooling_is_its_network_alone(pooling):
    bags, labels = cohort(8, depth=3)
    model = small(pooling, epochs=1).fit(bags, labels)
    plain = small(pooling, epochs=1, linear=0, jitter=0).fit(bags, labels).networks_[0](*pad_bags(bags))
    np.testing.assert_allclose(model.predict_proba(bags), plain.softmax(1).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("class_weight", "weights", "expected"),
    [("balanced", (1, 1), 0.5), (None, (1, 1), 0.25), ({1: 9}, (1, 1), 0.75), (None, (1, 9), 0.75)],
)
def test_weights_set_the_odds_of_bags_that_tell_nothing(class_weight, weights, expected):
    bags, labels = [np.ones((2, 3))] * 32, (np.arange(32) % 4 == 0).astype(int)
    model = small(class_weight=class_weight).fit(bags, labels, sample_weight=np.array(weights)[labels])
    assert model.predict_risk(bags[:1])[0] == pytest.approx(expected, abs=0.03)


def test_a_bag_of_no_weight_is_left_out():
    bags, labels = cohort(24)
    weighted = small(epochs=2).fit(bags, np.r_[labels[:20], [2] * 4], sample_weight=np.arange(24) < 20)
    without = small(epochs=2).fit(bags[:20], labels[:20])
    np.testing.assert_array_equal(weighted.predict_proba(bags), without.predict_proba(bags))


def test_the_history_has_each_members_falling_loss():
    history = small(epochs=4, members=2, batch_size=8, dropout=0.0).fit(*cohort(44)).history_
    assert (history["member"], history["epoch"]) == ([0] * 4 + [1] * 4, [1, 2, 3, 4] * 2)
    assert history["loss"][3] < 0.7 * history["loss"][0]


def test_the_defaults_find_one_patch_in_a_hundred():
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    bags = random.normal(size=(200, 100, 32)) + 0.3 * random.normal(size=(200, 1, 32))
    bags[:, 0] += 1.5 * labels[:, None]
    model = MILClassifier(random_state=0).fit(list(bags[:100]), labels[:100])
    assert roc_auc_score(labels[100:], model.predict_risk(list(bags[100:]))) > 0.97


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
@pytest.mark.parametrize("pooling", ["hybrid", "rnn", "none"])
def test_folds_trained_together_equal_those_trained_alone(pooling, device):
    bags, labels = cohort(24, depth=3)
    model, sets = small(pooling, dropout=0.0, epochs=3, members=2, device=device), [np.arange(16), np.arange(8, 24)]
    alone = [next(fit_many(model, bags, labels, [rows])) for rows in sets]
    for together, single in zip(fit_together(model, bags, labels, sets), alone, strict=True):
        np.testing.assert_allclose(together.predict_proba(bags), single.predict_proba(bags), atol=1e-3)


def test_folds_trained_together_learn_with_dropout():
    (bags, labels), (unseen, truth) = cohort(80, depth=3), cohort(depth=3, seed=1)
    for model in fit_together(small(), bags, labels, [np.arange(60), np.arange(10, 80)]):
        assert roc_auc_score(truth, model.predict_risk(unseen)) > 0.95


def test_the_defaults_learn_musk1(real_data):
    table = np.loadtxt(real_data / "mil/musk1.csv", str, delimiter=",", skiprows=1)
    groups = [table[table[:, 0] == name, 1:].astype(np.float32) for name in np.unique(table[:, 0])]
    bags, labels = [group[:, 1:] for group in groups], [int(group[0, 0]) for group in groups]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    risk = cross_val_predict(MILClassifier(random_state=0), bags, labels, cv=folds, method="predict_proba")[:, 1]
    assert roc_auc_score(labels, risk) > 0.9
