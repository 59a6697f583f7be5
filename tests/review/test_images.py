"""The pictures that the review server shows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathio import Biopsy, Section, open_volume
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.review import slabs

PLANE = PhantomBiopsy(3, 200, 301, 643).plane(100)


@given(st.integers(0, 300), st.integers(0, 640), st.integers(1, 400), st.sampled_from([(1, 1), (0.8, 0.8), (1.5, 1)]))
def test_a_region_is_that_part_of_the_whole_section(top, left, side, pixel_um):
    section, box = Section(0, PLANE, pixel_um), np.s_[top : top + side, left : left + side]
    assert np.abs(section.false_colour_region(*box).astype(int) - section.false_colour()[box]).max() <= 1


@pytest.mark.parametrize("small", [0, 1 << 30], ids=["a slice alone", "a slab"])
def test_tiles_show_the_slice_that_is_asked_for(review, triaged, biopsies, monkeypatch, small):
    monkeypatch.setattr(slabs, "_SMALL_BYTES", small)
    page = review(triaged, blind=True)
    with open_volume(biopsies / "volumes/patient-02.ome.zarr") as volume:
        truth = [section.false_colour() for section in Biopsy(volume).sections([4, 5])]
    tile = page.tile("patient-02", "tiles/5/0/0/0")
    assert np.abs(tile[:256] - truth[1]).mean() < 4 < np.abs(tile[:256] - truth[0]).mean()
    assert tile[264:].min() == 255
    quarter = truth[1].reshape(64, 4, 128, 4, 3).mean((1, 3))
    assert np.abs(page.tile("patient-02", "tiles/5/2/0/0")[:64, :128] - quarter).mean() < 6
    assert [page.of("patient-02", f"/tiles/{at}.jpg").status_code for at in ("10/0/0/0", "1/99/0/0")] == [404, 404]
