import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from ihcreq import (
    Examples,
    Runtime,
    TrainingSet,
    Variation,
    adapt_requester,
    decide,
    hold_out,
    member_kind,
    member_names,
)
from ihcreq.ensemble import TileOutputs
from ihcreq.errors import IhcreqError
from ihcreq.evaluation import cross_validate
from ihcreq.feature_space import FeatureSpace
from ihcreq.members.heads import Heads
from ihcreq.requester import Settings, fit_requester
from ihcreq.saving import load_requester, save_requester
from ihcreq.slide_vector import slide_vector
from ihcreq.slides import LabelledSlide, Tiles
from mil3d.folds import patient_folds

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


def twins():
    """Two slides a patient, alike in look and label. Labels mean nothing, so only a leak can score them."""
    random = np.random.default_rng(3)
    features = (random.normal(size=(120, 10, 48)) + random.normal(size=(60, 1, 48)).repeat(2, 0)).astype(np.float32)
    slides = [LabelledSlide(Tiles(own), str(number // 2), number < 60) for number, own in enumerate(features)]
    return slides, [slide.requested for slide in slides]


def test_on_labels_that_mean_nothing_the_auc_is_chance():
    slides, labels = twins()
    held_out = cross_validate(slides, QUICK, folds=2)
    assert 0.3 < roc_auc_score(labels, [found.assessment.score for found in held_out]) < 0.68


def test_the_inner_folds_do_not_leak_and_a_planted_leak_would_show(monkeypatch):
    slides, labels = twins()
    assert roc_auc_score(labels, fit_requester(slides, QUICK)[1]) < 0.68
    monkeypatch.setattr("ihcreq.requester.patient_folds", lambda y, _, *more: patient_folds(y, range(len(y)), *more))
    assert roc_auc_score(labels, fit_requester(slides, QUICK)[1]) > 0.8


def test_a_patient_is_not_both_trained_and_tested_on():
    with pytest.raises(IhcreqError, match="Patient 0-1 has slides in both"):
        hold_out(cohort(), cohort()[1:2], QUICK)


def on_one_slide(*pieces):
    """Each is a column of tiles. They lie close enough to be each other's neighbours."""
    numbers = np.concatenate([np.full(len(piece), number + 1) for number, piece in enumerate(pieces)])
    along = np.concatenate([np.arange(len(piece)) for piece in pieces])
    return Tiles(np.vstack(pieces), np.column_stack([16.0 * along, 100.0 * numbers]), pieces=numbers)


@settings(max_examples=15, deadline=None)
@given(seed=st.integers(1, 1000))
def test_a_slide_scores_as_its_highest_piece_whatever_lies_beside_it(requester, seed):
    pieces = [slide.tiles.features for slide in cohort(4, seed=seed)]
    alone = [requester.assess(on_one_slide(piece)).score for piece in pieces]
    together = requester.assess(on_one_slide(*pieces))
    assert together.piece_scores == pytest.approx(dict(enumerate(alone, 1)), abs=1e-5)
    assert together.score == pytest.approx(max(alone), abs=1e-5)
    assert requester.assess(on_one_slide(*[pieces[1]] * 3)).score == pytest.approx(alone[1], abs=1e-5)


def test_slight_change_in_every_tile_is_found_better_than_by_the_top_tiles():
    def diffuse(count, seed):
        features = np.random.default_rng(seed).normal(size=(count, 40, 12)).astype(np.float16)
        features[1::2, :, :4] += 0.2
        return [LabelledSlide(Tiles(own), str(number), number % 2 == 1) for number, own in enumerate(features)]

    model, _ = fit_requester(diffuse(40, 0), QUICK)
    found = [model.assess(slide.tiles) for slide in diffuse(100, 1)]
    top = roc_auc_score(np.arange(100) % 2, [np.sort(own.outputs.probability)[-3:].mean() for own in found])
    assert roc_auc_score(np.arange(100) % 2, [own.score for own in found]) > max(0.9, top + 0.05)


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
    gaps = [logit(model.threshold) - logit(model.assess(slide.tiles).score) for model in (requester, rare)]
    assert gaps[0] == pytest.approx(gaps[1])


def test_a_saved_model_scores_the_same_and_notices_strange_slides(requester, tmp_path):
    save_requester(requester, tmp_path)
    loaded, tiles = load_requester(tmp_path), cohort(2, seed=1)[1].tiles
    assert (loaded.assess(tiles).score, loaded.threshold) == (requester.assess(tiles).score, requester.threshold)
    assert loaded.assess(tiles).unfamiliar_share < 0.2 < 0.9 < loaded.assess(Tiles(tiles.features + 4)).unfamiliar_share


def test_saved_files_respect_the_umask(requester, tmp_path):
    before = os.umask(0o002)
    try:
        save_requester(requester, tmp_path)
    finally:
        os.umask(before)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o664}


def test_a_saved_model_moves_its_operating_point_as_training_would(requester, tmp_path):
    save_requester(requester, tmp_path)
    trained, _ = fit_requester(cohort(), replace(QUICK, sensitivity=0.6))
    assert load_requester(tmp_path).with_sensitivity(0.6).threshold == trained.threshold > requester.threshold
    assert [requester.held_out.operating_point(aim).promised for aim in (0.95, 0.96)] == [True, False]
    with pytest.raises(IhcreqError, match="without its held-out scores"):
        replace(requester, held_out=None).with_sensitivity(0.6)


def elsewhere(slides):
    """As another laboratory's stain and scanner would give them."""
    gain, shift = np.linspace(0.5, 2, 12, dtype=np.float32), np.linspace(6, -6, 12, dtype=np.float32)

    def moved(tiles):
        return Tiles(tiles.features * gain + shift)

    return [replace(slide, tiles=moved(slide.tiles), foci=list(map(moved, slide.foci))) for slide in slides]


@pytest.mark.parametrize("requested", [4, 16])
def test_an_adapted_model_works_at_the_new_site_whatever_its_mix_of_cases(requester, requested, tmp_path):
    local, unseen = elsewhere(cohort(seed=5)), elsewhere(cohort(60, seed=6))
    adaptation = adapt_requester(requester, local[1::2][:requested] + local[::2][: 20 - requested], QUICK)
    save_requester(adaptation.requester, tmp_path)
    model = load_requester(tmp_path)
    found = [model.assess(slide.tiles) for slide in unseen]
    assert found[0].score == adaptation.requester.assess(unseen[0].tiles).score
    assert adaptation.unfamiliar_before.min() > 0.5
    assert np.mean([decide(own, model.threshold).score is not None for own in found]) > 0.9
    assert roc_auc_score([slide.requested for slide in unseen], [own.score for own in found]) > 0.9
    assert model.held_out.operating_point(0.9).promised == (requested >= 9)
    # In register, the old ensemble sees the new site's tiles as it would have seen them at home.
    home = cohort(60, seed=6)[1].tiles
    there, here = requester.ensemble(home).logits[0], model.ensemble.inherited(unseen[1].tiles).logits[0]
    assert np.corrcoef(there, here)[0, 1] > 0.9


def looking(features, colour=(0.3, 0.8, 0.4), sharpness=0.6):
    noise = np.random.default_rng(len(features)).normal(1, 0.05, (len(features), 4))
    return Tiles(features, colours=colour * noise[:, :3], sharpness=sharpness * noise[:, 3])


def test_it_says_why_a_slide_is_unfamiliar():
    model, _ = fit_requester([replace(s, tiles=looking(s.tiles.features)) for s in cohort(20)], QUICK)
    features = cohort(1, seed=1)[0].tiles.features
    assert model.assess(looking(features)).why_unfamiliar is None
    features = features + 4
    features[7] += 4
    for cause, look in [
        ("content", {}),
        ("content", {"colour": (0.45, 1.2, 0.6)}),
        ("colour", {"colour": (0.8, 0.5, 0.2)}),
        ("sharpness", {"sharpness": 0.3}),
    ]:
        found = model.assess(looking(features, **look))
        why = found.why_unfamiliar
        assert (why.cause, why.tiles[0].index, len(why.tiles[0].nearest)) == (cause, 7, 5)
        assert cause.replace("content", "tissue type") in decide(found, model.threshold).reason


def test_an_unfamiliar_region_is_not_passed_but_a_crumb_is(requester):
    benign = [slide.tiles.features for slide in cohort(8, seed=1)[::2]]
    region, crumb = (requester.assess(on_one_slide(*benign[:3], odd - 4)) for odd in (benign[3], benign[3][:2]))
    assert region.unfamiliar_share < 0.5
    assert region.unfamiliar.tolist() == (on_one_slide(*benign).pieces == 4).tolist()
    assert [decide(found, 1).decision for found in (region, crumb)] == ["not_assessed", "no_request"]


def tissue(count, seed, shift=0.0, noise=0.3):
    """Slides whose 64 features vary along 8 directions, but for noise. A `shift` is along none of them."""
    directions, random = np.random.default_rng(0).normal(size=(9, 64)), np.random.default_rng(seed)
    features = random.normal(size=(count, 80, 8)) @ directions[:8] + random.normal(0, noise, (count, 80, 64))
    return [Tiles(own) for own in (features + shift * directions[8]).astype(np.float32)]


def test_a_shift_that_all_tiles_share_is_unfamiliar_though_no_tile_alone_is():
    space = FeatureSpace.fit(tissue(20, 1), 0)
    for own, moved in zip(tissue(5, 2), tissue(5, 2, shift=0.3, noise=0.2), strict=True):
        assert (replace(space, shift_limit=np.inf).strangeness(moved.features) > 1).mean() < 0.5
        assert space.strangeness(moved.features).min() > 1
        assert (space.strangeness(own.features) > 1).mean() < 0.1
        # Odd tissue in one part of a slide does not condemn the rest.
        partly = np.vstack([own.features, moved.features[:40]])
        assert (space.strangeness(partly)[:80] > 1).mean() < 0.1


def test_slides_of_one_kind_each_allow_more_shift_than_slides_that_mix_the_same_kinds():
    kinds, random = np.random.default_rng(0).normal(0, 3, (24, 64)), np.random.default_rng(1)
    features = (kinds[:, np.newaxis] + random.normal(size=(24, 48, 64))).astype(np.float32)
    uniform, mixed = (FeatureSpace.fit(list(map(Tiles, own)), 0) for own in (features, features.swapaxes(0, 1)))
    unseen = Tiles((random.normal(0, 3, 64) + random.normal(size=(48, 64))).astype(np.float32))
    assert (uniform.strangeness(unseen.features) > 1).mean() < 0.5
    assert mixed.strangeness(unseen.features).min() > 1


def test_another_sites_controls_teach_what_to_look_past():
    focus, unseen = np.random.default_rng(5).normal(0, 0.3, 64), tissue(1, 4)[0].features
    few, elsewhere = tissue(1, 2)[0].features[:12], 2 * tissue(1, 3)[0].features + 5

    def contrast(variation):
        direction = variation.towards(few.mean(0) + focus)
        return direction @ focus / (unseen @ direction).std()

    assert contrast(Variation.fit(few, elsewhere)) > 1.2 * contrast(Variation.fit(few))


def test_a_head_finds_a_change_that_is_small_beside_the_usual_variation(monkeypatch):
    change = np.random.default_rng(5).normal(0, 0.25, 64).astype(np.float32)
    controls, foci, unseen = tissue(4, 1), Tiles(tissue(1, 2)[0].features[:8] + change), tissue(1, 3)[0].features
    examples = [Examples([(tiles, np.arange(len(tiles))) for tiles in side]) for side in ([foci], controls)]
    training = TrainingSet(*examples, Variation.fit(np.vstack([tiles.features for tiles in controls])), "")

    def found():
        logits = Heads().logits([Heads().train(training, 0, Runtime())], Tiles(np.vstack([unseen, unseen + change])))
        return roc_auc_score(np.arange(160) >= 80, logits[0])

    with_discriminant = found()
    monkeypatch.setattr("ihcreq.members.heads._LINEAR_SHARE", 1.0)
    head = Heads().train(training, 0, Runtime())
    means = Tiles(np.stack([foci.features.mean(0), training.variation.scaling.mean]))
    assert Heads().logits([head], means)[0] == pytest.approx([3, -3], abs=1e-3)
    monkeypatch.setattr("ihcreq.members.heads._LINEAR_SHARE", 0.0)
    monkeypatch.setattr("ihcreq.members.heads._APART", 1e-6)
    assert with_discriminant > found() + 0.15


def test_the_solver_is_given_an_exactly_symmetric_kernel(monkeypatch):
    kernels, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda machine, kernel, y: kernels.append(kernel) or fit(machine, kernel, y))
    fit_requester(cohort(8), QUICK)
    assert {np.array_equal(kernel, kernel.T) for kernel in kernels} == {True}


PLUG_IN = """
from dataclasses import dataclass
import numpy as np, torch

@dataclass(frozen=True)
class Centroids:
    name, folds, needs_pixels = "centroids", 3, False
    width: int = 1

    def build(self):
        return torch.nn.Linear(self.width, 1, bias=False).requires_grad_(False)

    def train(self, training, seed, runtime):
        network, random = self.build(), np.random.default_rng(seed)
        means = [side.features(50, random).mean(0) for side in (training.ambiguous, training.certain)]
        network.weight[0] = torch.tensor(means[0] - means[1])
        return network

    def logits(self, networks, tiles):
        return np.array([network(torch.tensor(tiles.features))[:, 0].numpy() for network in networks], float)
"""


def test_another_package_adds_a_member_and_its_model_loads_again(tmp_path, monkeypatch):
    (tmp_path / "centroids.py").write_text(PLUG_IN)
    (installed := tmp_path / "centroids-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: centroids\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[ihcreq.members]\ncentroids = centroids:Centroids\n")
    with monkeypatch.context() as patched:
        patched.syspath_prepend(tmp_path)
        assert member_names() == ["heads", "resattn", "resattn-small", "centroids"]
        model, _ = fit_requester(cohort(12), Settings(member_kind("centroids", width=12)))
        save_requester(model, tmp_path)
        benign, focus = (slide.tiles for slide in cohort(2, seed=1))
        assert load_requester(tmp_path).assess(focus).score == model.assess(focus).score > model.assess(benign).score
    with pytest.raises(IhcreqError, match="install the package that adds it"):
        load_requester(tmp_path)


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
