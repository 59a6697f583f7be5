import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pathio.upright import Turn


@given(st.integers(0, 1000), st.sampled_from([1, 2, 3]))
def test_all_eight_orientations_become_one_and_can_be_turned_back(seed, channels):
    patch = np.random.default_rng(seed).integers(0, 256, (64, 64, channels), np.uint8)
    eight = np.stack([np.rot90(side, quarters) for side in (patch, patch[::-1]) for quarters in range(4)])
    turned = np.array([Turn.to_upright(patch).apply(patch) for patch in eight])
    assert (turned == turned[0]).all()
    for lying in eight:
        np.testing.assert_array_equal(Turn.to_upright(lying).undo(turned[0]), lying)
