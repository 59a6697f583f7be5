import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

from mil3d import Mil3dError, MILClassifier, MILRegressor, MILSurvival, choose_sections
from mil3d.many import fit_together
from mil3d.metrics import concordance
from mil3d.objectives import PartialLikelihood

SMALL = {"hidden": 16, "attention": 8, "learning_rate": 1e-2, "random_state": 0}


def cohort(count=120, seed=0, patches=8):
    """A bag's first patch is marked, and holds its severity."""
    random = np.random.default_rng(seed)
    bags, severity = random.normal(size=(count, patches, 4)), random.normal(size=count)
    bags[:, 0, 0], bags[:, 0, 1] = 6, severity
    return list(bags), severity


def followed(severity, seed=0):
    random = np.random.default_rng(seed)
    time, censored = random.exponential(np.exp(-2 * severity)), random.exponential(2, len(severity))
    return np.rec.fromarrays([time < censored, np.minimum(time, censored)], names="event,time")


def test_a_regressor_answers_in_the_labels_unit_also_where_no_linear_model_can():
    (bags, severity), (unseen, truth) = cohort(patches=30), cohort(seed=1, patches=30)
    model = MILRegressor(random_state=0).fit(bags, 5000 + 300 * severity)
    assert model.score(unseen, 5000 + 300 * truth) > 0.85
    found = model.explain([[None, unseen[0], unseen[1]]])[0]
    assert found.evidence.sum() == pytest.approx(found.prediction, rel=1e-5)
    assert found.attention[1].argmax() == 0


def test_a_regressor_does_not_learn_noise_by_heart():
    random = np.random.default_rng(0)
    bags, y = list(random.normal(size=(200, 4, 64))), random.normal(size=200)
    assert MILRegressor(**SMALL).fit(bags[:100], y[:100]).score(bags[100:], y[100:]) > -0.15


def test_survival_works_inside_scikit_learn():
    bags, severity = cohort(200)
    y = followed(severity)
    assert (
        cross_val_score(MILSurvival(**SMALL, dropout=0.1), bags, y, cv=2).mean()
        > concordance(y.event, y.time, severity) - 0.06
    )


def test_every_form_of_survival_labels_gives_the_same_model():
    bags, severity = cohort(16)
    y = followed(severity)
    forms = [
        y,
        {"time": y.time.tolist(), "event": y.event.astype(int)},
        np.rec.fromarrays([y.event, 365 * y.time], names="Status,Survival_in_days"),
    ]
    first, *others = (MILSurvival(**SMALL, epochs=1).fit(bags, form).predict(bags) for form in forms)
    np.testing.assert_array_equal(others, [first] * 2)


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (MILSurvival, [3, 1, 2], "fields `event` and `time`"),
        (MILSurvival, {"event": [0, 0, 0], "time": [3, 1, 2]}, "censored"),
        (MILSurvival, {"event": [1, 2, 1], "time": [3, 1, 2]}, "true for an event"),
        (MILSurvival, {"event": [1, 0, 1], "time": [3, np.nan, 2]}, "`time` is missing"),
        (MILRegressor, [1.0, None, 2.0], "missing"),
        (MILRegressor, ["low", "high", "low"], "finite number"),
        (MILRegressor, [2, 2, 2], "at least two"),
    ],
)
def test_bad_labels_are_refused(kind, y, message):
    with pytest.raises(Mil3dError, match=message):
        kind().fit(cohort(3)[0], y)


@pytest.mark.parametrize("kind", [MILRegressor, MILSurvival])
def test_each_kind_is_saved_and_profiles_depth(kind, tmp_path):
    bags, severity = cohort(60)
    kind(**SMALL).fit(bags, followed(severity) if kind is MILSurvival else 50 + severity).save(tmp_path / "m")
    with pytest.raises(Mil3dError, match=f"{kind.__name__}.load"):
        MILClassifier.load(tmp_path / "m")
    model, slices = kind.load(tmp_path / "m"), cohort(9, seed=2)[0]
    slices[4][0, 1] = 4
    profile = model.depth_profile(slices, 40 * np.arange(9))
    assert profile.risk[4] == pytest.approx(model.predict([slices[2:7]])[0], abs=1e-4)
    assert choose_sections(profile)[0] == 4


def test_survival_folds_trained_together_equal_those_trained_alone():
    bags, severity = cohort(24)
    model, sets = MILSurvival(**SMALL, dropout=0.0, epochs=2), [np.arange(16), np.arange(8, 24)]
    for rows, together in zip(sets, fit_together(model, bags, followed(severity), sets), strict=True):
        alone = model.fit([bags[i] for i in rows], followed(severity)[rows])
        # The last layer's bias has no gradient but rounding, which Adam magnifies, and no meaning.
        np.testing.assert_allclose(np.diff(together.predict(bags)), np.diff(alone.predict(bags)), atol=1e-2)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3), st.integers(-2, 2)), min_size=1, max_size=8))
def test_the_likelihood_and_the_concordance_follow_their_definitions(rows):
    rows = [(True, -1, 0), *rows]
    event, time, risk = np.array(rows, float).T
    loss = PartialLikelihood.loss(torch.tensor(risk)[:, None], torch.tensor(np.c_[event, time]), torch.ones(len(rows)))
    terms = [np.log(np.exp(risk[time >= t]).sum()) - r for e, t, r in rows if e]
    assert float(loss) == pytest.approx(sum(terms) / len(rows))
    pairs = [(r > s) + (r == s) / 2 for e, t, r in rows for f, u, s in rows if e and (t < u or (t == u and not f))]
    assert concordance(event, time, risk) == pytest.approx(np.mean(pairs))
