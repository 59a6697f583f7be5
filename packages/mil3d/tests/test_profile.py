from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mil3d import (
    POOLINGS,
    DepthProfile,
    Mil3dError,
    MILClassifier,
    choose_sections,
    evenly_spaced,
    window_indices,
    window_offsets,
)


def slice_of(random, lesion=0.0, patches=8):
    features = random.normal(size=(patches, 4))
    features[:1, 0] += lesion
    return features


@cache
def trained(pooling):
    """On windows whose lesion, if any, is in the middle and in some neighbours."""
    random, labels = np.random.default_rng(0), np.arange(80) % 2
    bags = [[slice_of(random, 9 * label * (i == 2 or random.random() < 0.4)) for i in range(5)] for label in labels]
    return MILClassifier(pooling, hidden=16, attention=8, learning_rate=1e-2, members=2, random_state=0).fit(
        bags, labels
    )


@pytest.mark.parametrize("pooling", POOLINGS)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=14), st.sampled_from([10, 20, 40]))
def test_the_cached_window_equals_scoring_each_window(pooling, counts, step):
    random, model = np.random.default_rng(0), trained(pooling)
    slices = [slice_of(random, 9 * (random.random() < 0.3), n) for n in counts]
    profile = model.depth_profile(iter(slices), step * np.arange(len(slices)))
    for i, count in enumerate(counts):
        window = [
            slices[j] if 0 <= j < len(slices) else None for j in range(i - 80 // step, i + 80 // step + 1, 40 // step)
        ]
        expected = model.predict_risk([window, slices[i]]) if count else [np.nan] * 2
        np.testing.assert_allclose([profile.risk[i], profile.own_risk[i]], expected, atol=1e-5)


@pytest.mark.parametrize("pooling", ["naive", "average", "weighted", "tanh"])
def test_echoes_lose_to_the_lesion_and_to_a_second_lesion(pooling):
    random = np.random.default_rng(1)
    slices = [slice_of(random, 9 * (i == 20) + 7 * (i == 52)) for i in range(60)]
    profile = trained(pooling).depth_profile(slices, 10 * np.arange(60))
    assert profile.risk[[12, 16, 24, 28]].min() > np.median(profile.risk)
    assert set(choose_sections(profile, top=2)) == {20, 52}


def profile_of(risk, patches):
    risk = np.where(patches, risk, np.nan)
    depths, counts = 20.0 * np.arange(len(risk)), np.array(patches)
    return DepthProfile(depths, risk, risk, 0 * risk, counts, 0 * counts, [], counts >= 0)


def test_a_grazing_slice_never_outranks_a_real_section():
    profile = profile_of([0.99, 0.1, 0.3, 0.2, 0.5], [2, 100, 120, 110, 0])
    assert choose_sections(profile, top=5, min_gap_um=0) == [2, 3, 1, 0]


@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9)), min_size=1, max_size=30),
    st.integers(1, 5),
    st.floats(0, 200),
)
def test_chosen_sections_have_tissue_and_keep_their_distance(slices, top, gap):
    profile = profile_of(*zip(*slices, strict=True))
    chosen = choose_sections(profile, top, gap)
    assert bool(chosen) == profile.patches.any()
    assert len(set(chosen)) == len(chosen) <= top
    assert profile.patches[chosen].all()
    for upper, lower in pairwise(sorted(chosen)):
        if 20 * (lower - upper) < gap - 1e-6:
            assert np.nanmin(profile.risk[upper:lower]) <= profile.risk[[upper, lower]].min() / 2 + 1e-9


@pytest.mark.parametrize(
    ("risks", "expected"),
    [
        ([0.95, 0.1, 0.9, 0.02, 0.03], [0, 2]),
        ([0.95, 0.7, 0.9, 0.02, 0.03], [0, 4]),  # One lesion with a dip.
        ([0.95, 0.01, 0.1, 0.02, 0.03], [0, 4]),  # A ripple.
    ],
)
def test_a_separate_peak_is_offered_however_near(risks, expected):
    profile = profile_of(risks, [9] * 5)
    assert choose_sections(profile, top=2) == expected
    numbers = replace(profile, risk=50 * profile.risk - 9, own_risk=50 * profile.risk - 9, is_probability=False)
    assert choose_sections(numbers, top=2) == expected


def test_a_torn_slice_does_not_split_a_lesion():
    assert choose_sections(profile_of([0.95, 0.1, 0.9, 0.02, 0.03], [9, 1, 9, 9, 9]), top=2) == [0, 4]


@given(st.floats(0.5, 200), st.integers(1, 200), st.sampled_from([1, 2, 4, 8]))
def test_windows_never_wrap_clamp_or_repeat(step, count, neighbours):
    depths, offsets = step * np.arange(count), window_offsets(neighbours)
    for centre, row in enumerate(window_indices(depths, offsets)):
        assert row[neighbours] == centre
        assert (np.diff(row[row >= 0]) > 0).all()
        assert (np.abs(depths[row] - depths[centre] - offsets)[row >= 0] <= step / 2 + 1e-5).all()


def test_carp3ds_five_slices_are_each_others_neighbours():
    windows = window_indices(0.9 * np.array([246, 291, 335, 379, 424]), window_offsets())
    assert windows[[0, 2]].tolist() == [[-1, -1, 0, 1, 2], [0, 1, 2, 3, 4]]


def test_slices_and_depths_must_match():
    with pytest.raises(Mil3dError, match="2 slices and 3 depths"):
        trained("none").risk_profile([np.ones((1, 4))] * 2, [0, 1, 2])


def test_evenly_spaced():
    assert (evenly_spaced(np.arange(401)), evenly_spaced([0, 5])) == ([100, 200, 300], [0, 1])


def test_patches_unlike_training_are_counted():
    usual = slice_of(np.random.default_rng(2), patches=100)
    unfamiliar = trained("none").depth_profile([usual, usual + 5], [0, 1]).unfamiliar
    assert unfamiliar[0] < 5 < 95 < unfamiliar[1]
