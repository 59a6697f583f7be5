from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ihcreq.ensemble import TileOutputs
from ihcreq.errors import IhcreqError
from ihcreq.evaluation import cross_validate
from ihcreq.feature_space import FeatureSpace
from ihcreq.members.heads import Heads
from ihcreq.requester import Settings, fit_requester
from ihcreq.saving import load_requester, save_requester
from ihcreq.slide_vector import slide_vector
from ihcreq.slides import LabelledSlide, Tiles

QUICK = Settings(Heads(tiles=200), members=2)


def cohort(count=40, signal=5.0, outlines=True, seed=0):
    """Every patient has a look of their own; a requested slide has two tiles that stand out."""
    random, slides = np.random.default_rng(seed), []
    for number in range(count):
        features = (random.normal(size=(random.integers(15, 40), 12)) + random.normal(0, 0.5, 12)).astype(np.float32)
        requested = number % 2 == 1
        features[:2, :4] += signal / 2 * requested
        foci = [Tiles(features[:2])] if requested and outlines else []
        slides.append(LabelledSlide(Tiles(features), f"{seed}-{number}", requested, foci))
    return slides


@pytest.fixture(scope="module")
def requester():
    return fit_requester(cohort(), QUICK)[0]


@pytest.mark.parametrize("outlines", [True, False])
def test_it_learns_slides_and_finds_their_foci(outlines):
    model, _ = fit_requester(cohort(outlines=outlines), QUICK)
    unseen = cohort(60, seed=1)
    found = [model.assess(slide.tiles) for slide in unseen]
    assert roc_auc_score([slide.requested for slide in unseen], [a.score for a in found]) > 0.9
    assert np.mean([a.outputs.probability.argmax() < 2 for a in found[1::2]]) > 0.9
    assert np.mean([a.request for a in found[1::2]]) > 0.8


def test_on_labels_that_mean_nothing_the_auc_is_chance():
    """Two slides a patient, alike in look and label: any leak across folds would score them."""
    random = np.random.default_rng(3)
    slides = cohort(60, signal=0, seed=2)
    twins = [replace(s, tiles=Tiles(s.tiles.features + random.normal(0, 0.1, 12).astype(np.float32))) for s in slides]
    held_out = cross_validate(slides + twins, QUICK, folds=3)
    assert 0.3 < roc_auc_score([s.requested for s in slides + twins], [h.assessment.score for h in held_out]) < 0.68


def test_tile_order_does_not_change_a_score(requester):
    features = cohort(2, seed=1)[1].tiles.features
    assert requester.assess(Tiles(features[::-1].copy())).score == pytest.approx(
        requester.assess(Tiles(features)).score, abs=1e-6
    )


def test_prevalence_moves_scores_but_no_decision(requester):
    rare, _ = fit_requester(cohort(), replace(QUICK, prevalence=0.05))
    for slide in cohort(10, seed=1):
        usual, shifted = requester.assess(slide.tiles), rare.assess(slide.tiles)
        assert shifted.score < usual.score
        assert shifted.request == usual.request


def test_a_saved_model_scores_the_same_and_notices_strange_slides(requester, tmp_path):
    save_requester(requester, tmp_path)
    loaded, tiles = load_requester(tmp_path), cohort(2, seed=1)[1].tiles
    assert (loaded.assess(tiles).score, loaded.threshold) == (requester.assess(tiles).score, requester.threshold)
    assert loaded.assess(tiles).unfamiliar_share < 0.2 < 0.9 < loaded.assess(Tiles(tiles.features + 4)).unfamiliar_share


def test_an_empty_group_is_missing_not_zero():
    tiles = Tiles(np.random.default_rng(0).normal(size=(40, 60)).astype(np.float32))
    vector = slide_vector(FeatureSpace.fit([tiles], 0), tiles, TileOutputs(np.full((3, 40), -2.0)))
    ambiguous, certain = np.split(vector, 2)
    assert len(ambiguous) == 4 * 25 + 3
    assert np.isnan(ambiguous[:-1]).all()
    assert np.isfinite(certain).all()
    assert (ambiguous[-1], certain[-1]) == (0, 40)


def test_too_few_patients_are_refused():
    with pytest.raises(IhcreqError, match="there are 2 and 2"):
        fit_requester(cohort(4))
