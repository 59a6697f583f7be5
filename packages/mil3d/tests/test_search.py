import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mil3d import MILClassifier, choose_sections, search_profile
from mil3d.search import STRIDE_UM, first_pass


def one_slice(seed, strength):
    features = np.random.default_rng(seed).normal(0, 0.3, (6, 4)).astype(np.float32)
    features[0, 0] += 4 * strength
    return features


@pytest.fixture(scope="module")
def model():
    labels = np.arange(40) % 2
    bags = [[one_slice((i, j), label and j == 2) for j in range(5)] for i, label in enumerate(labels)]
    return MILClassifier(hidden=16, attention=8, learning_rate=1e-2, random_state=0).fit(bags, labels)


@pytest.mark.parametrize(("step_um", "top_um"), [(1.0, 31), (1.0, 402), (0.9, 333), (1.0, 700)])
def test_a_fifth_of_the_slices_finds_the_exhaustive_section(model, step_um, top_um):
    depths = np.arange(720) * step_um
    slices = [one_slice(i, top_um <= depth <= top_um + 20) for i, depth in enumerate(depths)]
    asked = []
    found = search_profile(model, lambda indices: asked.extend(indices) or [slices[i] for i in indices], depths)
    whole = model.depth_profile(slices, depths)
    assert sorted(asked) == np.flatnonzero(found.read).tolist()
    assert len(asked) <= 144
    first = choose_sections(found)[0]
    assert top_um <= depths[first] <= top_um + 20
    assert found.risk[first] == pytest.approx(whole.risk[first], abs=1e-5)
    assert found.risk[first] == pytest.approx(whole.risk[choose_sections(whole)[0]], abs=0.02)
    assert np.isnan(found.risk[~found.read]).all()
    assert not np.isnan(found.risk[first_pass(depths, 40)[:-1]]).any()


def test_slices_far_apart_are_all_read(model):
    slices, depths = [one_slice(i, i == 3) for i in range(9)], np.arange(9) * 20.0
    found = search_profile(model, lambda indices: [slices[i] for i in indices], depths)
    np.testing.assert_array_equal(found.risk, model.risk_profile(slices, depths))


@given(st.integers(1, 900), st.floats(0.2, 30), st.floats(3, 200))
def test_the_first_pass_leaves_no_wide_gap(count, step_um, spacing_um):
    depths = np.arange(count) * step_um
    met = np.concatenate([depths[:1], depths[first_pass(depths, spacing_um)], depths[-1:]])
    assert np.diff(met).max() <= STRIDE_UM + step_um + 1e-6
