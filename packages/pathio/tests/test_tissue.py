from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from pathio import OVERVIEW_MPP, Coverage, Slide, find_tissue, open_slide

MPP = 4
Y, X = np.mgrid[:1280:MPP, :2048:MPP]
CORE = (abs(Y - 400) < 220) & (abs(X - 1024) < 900)
STROKE = (abs(Y - 1000) < 150) & (abs(X - 1024) < 800)
DOT = np.hypot(Y - 400, X - 1000) < 110
GLASS = np.array([243, 242, 244])
INKS = {
    "blue": (60, 90, 210),
    "green": (60, 170, 110),
    "black": (30, 30, 35),
    "purple": (110, 50, 140),
    "orange": (245, 140, 40),
    "brown": (140, 85, 40),
    "red": (200, 30, 35),
}


def section(where=CORE, strength=1.0, cytoplasm=(0.15, 0.6, 0.3), nuclei=(0.9, 1.0, 0.4), crowding=0.03):
    random = np.random.default_rng(0)
    spots = cv2.dilate((random.random(Y.shape) < crowding).astype(np.uint8), np.ones((2, 2)))
    density = (random.uniform(0.6, 1.4, (*Y.shape, 1)) * cytoplasm + spots[..., None] * nuclei) * where[..., None]
    return (GLASS * np.exp(-strength * density) + random.normal(0, 1, density.shape)).clip(0, 255).astype(np.uint8)


def inked(rgb, where, colour):
    return np.where(where[..., None], rgb * (np.array(colour) / 255), rgb).astype(np.uint8)


def tissue_of(rgb):
    def read(_, corner, size):
        top, left = map(round, corner)
        return np.pad(rgb, [(0, 8), (0, 8), (0, 0)], "edge")[top : top + size[0], left : left + size[1]]

    return find_tissue(Slide(Path("s"), "test", rgb.shape[:2], (MPP, MPP), (1.0,), (), read))


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def assert_only_the_core(tissue):
    assert tissue.not_he is None
    assert dice(tissue.mask[:160, :256], CORE[::2, ::2]) > 0.97
    assert tissue.coverage().unseen_mm2 == {}
    assert tissue.pieces.max() == 1


@pytest.mark.parametrize("tint", [(255, 255, 255), (250, 225, 240), (235, 220, 245), (185, 185, 185), (255, 245, 215)])
def test_tinted_and_dim_glass_is_glass(tint):
    tissue = tissue_of(inked(section(), Y >= 0, tint))
    assert_only_the_core(tissue)
    assert tissue.glass == pytest.approx(GLASS * tint / 255, abs=1.5)


@pytest.mark.parametrize("fill", [0, 255])
def test_unscanned_fill_is_neither_glass_nor_tissue(fill):
    rgb = np.pad(inked(section(), Y >= 0, (250, 225, 240)), [(0, 700), (0, 500), (0, 0)], constant_values=fill)
    tissue = tissue_of(rgb)
    assert_only_the_core(tissue)
    assert tissue.clutter[161:].all()


@pytest.mark.parametrize("colour", [*INKS.values(), (170, 120, 200)], ids=[*INKS, "lilac"])
def test_ink_on_glass_hides_nothing(colour):
    tissue = tissue_of(inked(section(), STROKE, colour))
    assert_only_the_core(tissue)
    assert tissue.clutter[STROKE[::2, ::2]].all()


@pytest.mark.parametrize("colour", INKS.values(), ids=INKS)
@pytest.mark.parametrize("where", [DOT, np.hypot(Y - 400, X - 1900) < 320], ids=["dot", "tip"])
def test_ink_on_tissue_could_hide_a_focus(colour, where):
    coverage = tissue_of(inked(section(), where, colour)).coverage()
    assert coverage.could_hide_focus
    assert not coverage.assessed[where[::2, ::2]].mean() > 0.05


def test_a_small_fragment_is_seen_through_the_ink_that_covers_it():
    rgb = inked(section(CORE | (np.hypot(Y - 1000, X - 1000) < 110)), STROKE, INKS["blue"])
    assert tissue_of(rgb).coverage().could_hide_focus == {"ink": pytest.approx(0.045, abs=0.015)}


@pytest.mark.parametrize("colour", ["blue", "black"])
@pytest.mark.parametrize("where", [abs(Y - 790) < 200, abs(X - 1000) < 35], ids=["skirting", "fine_line"])
def test_ink_narrower_than_a_focus_is_unseen_but_hides_none(colour, where):
    coverage = tissue_of(inked(section(), where, INKS[colour])).coverage()
    assert 0 < coverage.unseen_mm2["ink"] < 0.12
    assert not coverage.could_hide_focus


def crossed(colour, length_um):
    """A core on a tall slide, and the same with a stroke across it."""
    clean = np.vstack([section(), *[section(Y < 0)] * 2])
    y, x = np.mgrid[:3840:MPP, :2048:MPP]
    return clean, inked(clean, (abs(x - 1000) < 200) & (y < length_um), colour)


@pytest.mark.parametrize("colour", ["blue", "green"])
def test_tissue_is_seen_through_a_long_stroke(colour):
    clean, marked = crossed(INKS[colour], 3000)
    tissue = tissue_of(marked)
    assert "ink" in tissue.coverage().could_hide_focus
    assert not tissue.through_ink().coverage().could_hide_focus
    assert dice(tissue.through_ink().mask, tissue_of(clean).mask) > 0.97
    under = np.s_[60:140, 210:290]
    assert np.abs(tissue.veil.lifted(marked[under], (240, 840), MPP) - clean[under].astype(int)).mean() < 10
    assert np.array_equal(tissue.veil.lifted(marked[:50, :50], (-100, -100), MPP), marked[:50, :50])
    assert tissue.through_ink().overview[30:70, 105:145].mean() == pytest.approx(clean[under].mean(), abs=8)


@pytest.mark.parametrize(("colour", "length_um"), [(INKS["blue"], 1500), (INKS["black"], 3000), ((8, 20, 150), 3000)])
def test_a_dab_and_black_or_thick_ink_are_never_seen_through(colour, length_um):
    assert "ink" in tissue_of(crossed(colour, length_um)[1]).through_ink().coverage().could_hide_focus


def test_specks_of_marking_dye_hide_no_focus():
    specks = CORE & (Y > 440) & (Y % 80 < 24) & (X % 80 < 24)
    assert not tissue_of(inked(section(), specks, (40, 150, 120))).coverage().could_hide_focus


def test_a_smear_without_nuclei_is_not_pale_tissue():
    smear = inked(section(), STROKE, (250, 238, 247))
    smear[STROKE] = (smear * np.random.default_rng(0).uniform(0.985, 1.015, (160, 256, 1)).repeat(2, 0).repeat(2, 1))[
        STROKE
    ]
    assert_only_the_core(tissue_of(smear))


@pytest.mark.parametrize("strength", [0.1, 0.25])
def test_a_pale_core_beside_a_dark_one_is_too_pale(strength):
    tissue = tissue_of(np.vstack([section(strength=strength), section()]))
    assert tissue.coverage().could_hide_focus == {"too_pale": pytest.approx(0.79, rel=0.1)}
    assert tissue.pieces.max() == 2


def test_loose_tissue_with_dark_nuclei_is_not_too_pale():
    loose = section(cytoplasm=(0.03, 0.1, 0.05), nuclei=(0.03, 0.05, 0.02))
    loose[CORE & (Y % 60 < 8) & (X % 60 < 8)] = (90, 50, 140)
    coverage = tissue_of(np.vstack([loose, section()])).coverage()
    assert coverage.assessed_mm2 == pytest.approx(2 * 0.79, rel=0.1)
    assert coverage.unseen_mm2 == {}


def test_tissue_far_out_of_focus_is_not_taken_for_ink():
    assert tissue_of(cv2.GaussianBlur(section(crowding=0.15), (0, 0), 2.5)).area_mm2 > 0.75


def test_a_fold_is_unseen_and_a_round_of_lymphocytes_is_not():
    band = abs(X - 1000) < 80
    folded = np.where(band[..., None], section(strength=2.6), section())
    assert tissue_of(folded).coverage().could_hide_focus == {"fold": pytest.approx(0.07, rel=0.25)}
    assert_only_the_core(tissue_of(np.where(DOT[..., None], section(crowding=0.3), section())))


@pytest.mark.parametrize(("unwritten", "hides"), [((1, 4), True), ((1, 7), True), ((4, 4), False)])
def test_an_unwritten_tile_matters_only_if_it_cuts_tissue(tmp_path, unwritten, hides):
    rgb = section()
    tiles = (None if at == unwritten else rgb[64 * at[0] :, 64 * at[1] :][:64, :64] for at in np.ndindex(5, 8))
    tifffile.imwrite(tmp_path / "s.tif", tiles, shape=rgb.shape, dtype=rgb.dtype, tile=(64, 64), compression="zlib")
    with open_slide(tmp_path / "s.tif", 3.9) as slide:
        assert list(find_tissue(slide).coverage().could_hide_focus) == (["missing"] if hides else [])


def test_black_that_cuts_a_core_is_missing_tissue():
    assert list(tissue_of(section() * (X < 1404)[..., None]).coverage().could_hide_focus) == ["missing"]
    assert_only_the_core(tissue_of(section() * (Y < 632)[..., None]))


def test_chromogen_is_not_taken_for_warm_ink():
    stained = section(cytoplasm=(0.3, 0.55, 0.85), nuclei=(0.6, 0.55, 0.25))
    assert "brown" in tissue_of(stained).not_he


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_masks_turn_and_shift_with_the_slide(turns):
    rgb = inked(inked(np.minimum(section(), section(STROKE, 0.2)), DOT, INKS["blue"]), X < 60, INKS["black"])
    shift = 2 * (11 * turns)
    one = tissue_of(rgb)
    other = tissue_of(np.pad(np.rot90(rgb, turns), [(shift, 0), (0, 0), (0, 0)], "edge"))
    assert set(one.coverage().could_hide_focus) == {"ink", "too_pale"}
    for ours, theirs in [(one.mask, other.mask), *((one.unseen[c], other.unseen[c]) for c in ("ink", "too_pale"))]:
        assert dice(np.rot90(ours, turns), theirs[shift // 2 :]) > 0.99


def test_pieces_join_a_broken_core_and_count_in_reading_order():
    mask = np.zeros((400, 400), bool)
    mask[10:150, 300:340] = mask[160:200, 300:340] = mask[20:190, 50:90] = mask[300:340, 10:390] = True
    pieces = replace(tissue_of(section()), mask=mask, unseen={}).pieces
    assert [pieces[at] for at in [(99, 60), (99, 310), (180, 310), (310, 99), (155, 310)]] == [1, 2, 2, 3, 0]


def test_every_pixel_is_counted_once_and_neighbouring_causes_hide_together():
    tissue, ink, blur = (np.zeros((100, 100), bool) for _ in range(3))
    tissue[:], ink[:, 40:50], blur[:, 45:60] = True, True, True
    assert not Coverage.of(tissue, {"ink": ink}).could_hide_focus
    coverage, column_mm2 = Coverage.of(tissue, {"ink": ink, "blur": blur}), 100 * (OVERVIEW_MPP / 1000) ** 2
    assert coverage.could_hide_focus == pytest.approx({"ink": 10 * column_mm2, "blur": 10 * column_mm2})
    assert (coverage.assessed_mm2, coverage.unseen_share) == pytest.approx((80 * column_mm2, 0.2))


@pytest.mark.parametrize("number", [4, 13])
def test_real_black_and_blue_pen_is_not_tissue(real_data, number):
    with open_slide(real_data / f"pen/thumbnail_{number:05}.jpg", mpp=16) as slide:
        tissue = find_tissue(slide)
    red, green, _ = cv2.split(cv2.medianBlur(tissue.overview, 9))
    assert tissue.mask[(red < 90) & (green < 110)].mean() < 0.02
    assert tissue.mask[(red > 150) & (green < 160)].mean() > 0.95
    assert 0.03 < tissue.coverage().unseen_share < 0.1
