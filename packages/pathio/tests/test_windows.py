"""Grids that follow the tissue, and the windows that are pooled from their cells."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pathio import PathioError, Slide, SlideTiles, Tiling, find_tissue
from pathio.slide.levels import level_reader
from pathio.slide.tiling import WINDOWS as DEFAULT
from pathio.slide.windows import Windows

WINDOWS = Tiling(window_um=192, stride_um=64, follow_tissue=True)
GLASS = 244


def core(seed=0, width=400):
    """A bent core of textured tissue, on glass."""
    random = np.random.default_rng(seed)
    y, x = np.indices((700, 1300))
    inside = (np.abs(y - 340 - 50 * np.sin(x / 300 + seed)) < width / 2) & (np.abs(x - 650) < 560)
    bands = (cv2.GaussianBlur(random.normal(0, 1, y.shape), (0, 0), sigma) for sigma in (1.5, 20))
    nuclei = (sum(band / band.std() for band in bands) / 4 + 0.5).clip(0, 1)[..., None]
    return np.where(inside[..., None], (230, 150, 200) + nuclei * (-120, -90, -50), GLASS).astype(np.uint8)


def on_glass(rgb, top=0, left=0, bottom=0, right=0):
    return np.pad(rgb, ((top, bottom), (left, right), (0, 0)), constant_values=GLASS)


def tiled(rgb, tiling=WINDOWS, **tissue):
    reader = level_reader([rgb.shape], [1.0], lambda _, rows, columns: rgb[rows, columns])
    slide = Slide(Path("a"), "test", rgb.shape[:2], (1.0, 1.0), (1.0,), (), reader)
    return SlideTiles(slide, replace(find_tissue(slide), **tissue), tiling)


def scored(tiles):
    """The windows, and their features from an encoder whose cells are their mean colours."""
    rows, side = list(tiles.read_rows(range(len(tiles.share)))), tiles.tiling.cells or 1
    encoded = np.array([(row.row, column) for row in rows for column in row.columns])
    windows, cells = Windows(tiles, encoded, np.concatenate([row.measures for row in rows])), (side, 256 // side) * 2
    return windows, windows.pool(lambda row: rows[row].pixels.reshape(-1, *cells, 3).mean((2, 4), np.float32))


def pixels(tiles):
    return np.concatenate([row.pixels for row in tiles.read_rows(range(len(tiles.share)))]).astype(np.int16)


def assert_same_tiles(first, second, times=1, share=1.0):
    """To a pixel's shift, which differs far less than another tile or another orientation does."""
    small = (
        np.stack([cv2.resize(t, (16, 16), interpolation=cv2.INTER_AREA) for t in pixels(s)]) for s in (first, second)
    )
    ours, theirs = small
    assert len(theirs) == times * len(ours)
    assert (np.abs(theirs[:, None] - ours).mean((2, 3, 4)).min(1) < 2).mean() >= share


@settings(max_examples=6)
@given(st.integers(0, 9), st.integers(0, 255), st.integers(0, 255), st.integers(0, 3), st.sampled_from([1, -1]))
def test_a_shifted_turned_or_mirrored_scan_gives_the_same_tiles(seed, top, left, quarters, mirror):
    rgb = core(seed)
    assert_same_tiles(tiled(rgb), tiled(np.ascontiguousarray(np.rot90(on_glass(rgb, top, left)[::mirror], quarters))))


def test_three_levels_close_together_are_each_tiled_as_one_is():
    level = core()[37:-30]
    once, thrice = tiled(level), tiled(np.vstack([on_glass(level, bottom=101)] * 3))
    assert_same_tiles(once, thrice, times=3)
    assert np.bincount(scored(thrice)[0].pieces)[1:] == pytest.approx([len(scored(once)[0])] * 3, abs=2)


def test_tint_and_what_lies_on_the_glass_change_no_tile():
    rgb, tint = core(), np.array([0.95, 0.86, 0.92])
    clean = tiled(rgb, glass=(GLASS,) * 3)
    marked, clutter = (rgb * tint).round().astype(np.uint8), np.zeros_like(clean.tissue.mask)
    marked[:, :80], clutter[:, :10] = 0, True
    other = tiled(marked, glass=tuple(GLASS * tint), clutter=clutter, mask=clean.tissue.mask)
    assert np.abs(pixels(other) - pixels(clean)).max() <= 2


def test_each_piece_is_balanced_by_its_own_stain_alone():
    rgb = core()
    faded = (GLASS * (rgb / GLASS) ** np.array([0.7, 0.8, 1.2])).round().astype(np.uint8)
    # Another stain can turn the odd tile another way up.
    assert_same_tiles(tiled(rgb, DEFAULT), tiled(np.vstack([rgb, on_glass(faded, top=40)]), DEFAULT), 2, share=0.9)


def test_a_narrow_core_takes_one_row_of_tiles_wherever_it_lies():
    rgb = on_glass(core(width=700)[200:390], top=160, bottom=200)
    assert (len(tiled(rgb).positions), len(tiled(rgb, Tiling()).positions)) == (5, 10)


@pytest.mark.parametrize("tiling", [WINDOWS, DEFAULT, Tiling(stride_um=128)])
def test_a_window_inside_the_tissue_is_the_mean_of_its_own_pixels(tiling):
    tiles = tiled(core(), tiling)
    windows, features = scored(tiles)
    full = np.flatnonzero(windows.share > 0.999)
    rim = np.repeat([0.6, 1, 0.6] if tiling.window_um else [1, 1], round(tiling.step_um))
    squares = (tiles.read(centre, tiling.side_um, len(rim)) for centre in windows.centres_um[full])
    plain = [np.average(square, (0, 1), np.outer(rim, rim)) for square in squares]
    assert len(full) >= 4
    np.testing.assert_allclose(features[full], plain, atol=0.1)
    assert set(windows.pieces) == {1}


def test_every_part_of_a_thin_strand_is_in_some_window():
    tiles = tiled(core(width=48))
    windows, _ = scored(tiles)
    tissue = (np.argwhere(tiles.tissue.mask) + 0.5) * 8
    assert (np.abs(tissue[:, None] - windows.centres_um).max(2).min(1) <= 96).mean() > 0.99


def test_with_a_stride_of_one_tile_the_windows_are_the_tiles():
    tiles = tiled(core(), Tiling())
    windows, features = scored(tiles)
    np.testing.assert_array_equal(windows.centres_um, (tiles.positions + 0.5) * 256)
    np.testing.assert_allclose(features, pixels(tiles).mean((1, 2)), rtol=1e-4)


@pytest.mark.parametrize("left", [420, 500, 610])
def test_a_blurred_spot_is_unseen_wherever_the_borders_of_tiles_lie(left):
    rgb, spot = core(), np.zeros((700, 1300), bool)
    spot[240:464, left : left + 224] = True
    sharp, _ = scored(tiled(rgb))
    windows, _ = scored(tiled(np.where(spot[..., None], cv2.GaussianBlur(rgb, (0, 0), 5), rgb)))
    assert not sharp.blurred.any()
    assert 0.7 * spot.sum() < windows.blurred.sum() * 8**2 < 2.5 * spot.sum()
    assert windows.blurred[352 // 8, (left + 112) // 8]
    assert (sharp.share.sum() - windows.share.sum()) * 64**2 > 0.3 * spot.sum()


def test_an_empty_lumen_is_not_blur():
    rgb = core()
    rgb[290:450, 500:660] = GLASS
    assert not scored(tiled(rgb))[0].blurred.any()


@pytest.mark.parametrize("stride", [0, -64, 100, 16, 512, float("nan")])
def test_a_stride_must_divide_the_tile(stride):
    with pytest.raises(PathioError, match="`stride_um`"):
        Tiling(stride_um=stride)
