from collections import Counter
from itertools import product
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import openslide
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathio import Biopsy, Patching, PathioError, ReadOptions, Section, Volume, cut_patches, open_volume, write_pyramid
from pathio.biopsy import slabs


def in_memory(voxels, channels=("0", "1"), voxel_um=(1, 1, 1), chunks=(1, 64, 64), reads=None):
    def read(wanted, region):
        if reads is not None:
            spans = [range(n)[part] for n, part in zip(voxels.shape[1:], region, strict=True)]
            reads.update(product(*({i // c for i in span} for span, c in zip(spans, chunks, strict=True))))
        return voxels[list(wanted)][:, *region]

    return Volume(Path("v"), "test", voxels.shape[1:], voxels.dtype, channels, voxel_um, 1, chunks, (), read)


def tissue_plane(nuclei_until=512):
    """Textured tissue in the top half, medium below."""
    random = np.random.default_rng(0)
    cytoplasm = 1500 + 300 * cv2.resize(random.normal(size=(32, 32)), (512, 512))
    nuclear = 200 + 8000.0 * cv2.dilate((random.random((512, 512)) < 0.002).astype(np.uint8), np.ones((6, 6)))
    nuclear[:, nuclei_until:] = 200
    plane = np.stack([nuclear, cytoplasm])
    plane[:, 256:] = 0
    return (plane + random.normal(100, 8, plane.shape)).astype(np.uint16)


@given(
    st.tuples(*[st.integers(1, 9)] * 3),
    st.integers(0, 2),
    st.sets(st.integers(0, 10), min_size=1),
    st.integers(1, 4000),
    st.integers(1, 5),
)
def test_planes_equal_plain_slicing_and_no_chunk_is_decoded_twice(chunks, axis, indices, block_bytes, threads):
    voxels, reads = np.arange(2 * 11 * 13 * 17, dtype=np.uint16).reshape(2, 11, 13, 17), Counter()
    with patch.multiple(slabs, BLOCK_BYTES=block_bytes, MEMORY_BYTES=500):
        source = slabs.Planes(in_memory(voxels, chunks=chunks, reads=reads), (1, 0), axis)
        planes = list(source.map(lambda *found: found, indices, threads))
    assert [index for index, _ in planes] == sorted(indices)
    for index, plane in planes:
        np.testing.assert_array_equal(plane, voxels[::-1].take(index, axis + 1))
    assert set(reads.values()) == {1}


def test_one_plane_of_deep_chunks_is_read_a_few_chunks_at_a_time():
    voxels, reads, at_once = np.zeros((2, 16, 32, 32), np.uint16), Counter(), []
    reads.update = lambda chunks: at_once.append(len(list(chunks)))
    with patch.multiple(slabs, BLOCK_BYTES=8192, MEMORY_BYTES=16384):
        list(slabs.read_planes(in_memory(voxels, chunks=(16, 8, 8), reads=reads), (0, 1), 0, [5]))
    assert at_once == [2] * 8


@given(st.floats(20, 3000), st.floats(0.3, 60), st.floats(0, 1), st.sampled_from([0.5, 1, 2, 4]), st.booleans())
def test_empty_medium_has_no_tissue(level, noise, gradient, pixel_um, padded):
    random = np.random.default_rng(0)
    medium = level * (1 + gradient * np.linspace(0, 1, 300)) + random.normal(0, noise, (2, 300, 300))
    medium[:, :100] *= not padded
    medium[:, 150, 150] = 60_000  # A hot pixel.
    section = Section(0, medium.clip(0).astype(np.uint16), (pixel_um, pixel_um))
    assert len(cut_patches(section, Patching()).pixels) == 0


def test_an_all_zero_slice_is_blank_glass():
    section = Section(0, np.zeros((2, 40, 5), np.uint8), (1, 1))
    assert not section.survey.has_tissue
    assert section.false_colour().min() == 255


@pytest.mark.parametrize("store", [lambda p: p * 3, lambda p: p / 65535, lambda p: (p // 40).astype(np.uint8)])
def test_patches_do_not_depend_on_gain_or_number_type(store):
    plain, other = (cut_patches(Section(0, p, (1, 1)), Patching()) for p in (tissue_plane(), store(tissue_plane())))
    assert plain.positions.tolist() == other.positions.tolist() == [[0, 0], [0, 1]]
    assert np.abs(plain.pixels.astype(int) - other.pixels).mean() < 2
    assert not plain.pixels[..., 2].any()


def test_a_patch_without_nuclei_stays_dark_unless_the_paper_is_followed():
    section = Section(0, tissue_plane(nuclei_until=256), (1, 1))
    safe, paper = (cut_patches(section, Patching(normalisation=n)).pixels[1, ..., 0].mean() for n in ("safe", "paper"))
    assert safe < 30 < 100 < paper


def test_anisotropic_pixels_are_resampled_to_the_same_patches():
    plain = cut_patches(Section(0, tissue_plane(), (1, 1)), Patching())
    fine = cut_patches(Section(0, tissue_plane().repeat(2, 1).repeat(4, 2), (0.5, 0.25)), Patching())
    np.testing.assert_array_equal(plain.pixels, fine.pixels)


def test_false_colour_has_white_glass_pink_stroma_and_purple_nuclei():
    plane = tissue_plane()
    rgb = Section(0, plane, (1, 1)).false_colour()
    assert rgb[300:].mean() > 253
    red, green, blue = rgb[:256][plane[0, :256] < 1000].mean(0)
    assert red > blue > green
    red, green, blue = rgb[plane[0] > 5000].mean(0)
    assert blue > green < red < 110
    np.testing.assert_array_equal(
        cut_patches(Section(0, plane, (1, 1)), Patching(colour="he", upright=False)).pixels[0], rgb[:256, :256]
    )


def test_the_real_plane_keeps_its_epithelium_where_otsu_blacks_it_out(real_data):
    (section,) = Biopsy(open_volume(real_data / "otls/prostate_plane"), ReadOptions((1, 1, 1))).sections()
    safe, paper = (
        (cut_patches(section, Patching(normalisation=n)).pixels[..., 1] == 0).mean() for n in ("safe", "paper")
    )
    assert safe < 0.05
    assert paper > 0.4


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (("0", "1"), {}, (0, 1)),
        (("Eosin", "TO-PRO-3"), {}, (1, 0)),
        (("0", "1"), {"nuclear": "1"}, (1, 0)),
        (("a", "b", "DAPI"), {"cytoplasm": "B"}, (2, 1)),
    ],
)
def test_channel_choice(names, options, expected):
    assert Biopsy(in_memory(np.zeros((3, 1, 8, 8)), names), ReadOptions(**options)).channels == expected


@pytest.mark.parametrize(
    ("shape", "described", "message"),
    [
        ((1, 8, 8), {"channels": ("0",)}, "only one channel"),
        ((1, 8, 8), {"channels": ("0", "1", "2")}, "`nuclear` and `cytoplasm`"),
        ((1, 8, 8), {"voxel_um": None}, "`voxel_um"),
        ((1, 8, 8), {"voxel_um": (1e5, 1e4, 1e4)}, "`voxel_um"),
        ((900, 40, 50), {}, "`depth_axis`"),
    ],
)
def test_what_would_change_a_result_is_asked_for(shape, described, message):
    with pytest.raises(PathioError, match=message):
        Biopsy(in_memory(np.zeros((2, *shape)), **described))


def test_swapped_channels_are_noticed_unless_the_user_chose_them():
    Biopsy(in_memory(tissue_plane()[:, None])).check_pixels()
    swapped = in_memory(tissue_plane()[::-1, None])
    Biopsy(swapped, ReadOptions(nuclear=0)).check_pixels()
    with pytest.raises(PathioError, match="`nuclear=1` `cytoplasm=0`"):
        Biopsy(swapped).check_pixels()


def test_openslide_reads_a_written_section_at_its_pixel_size(tmp_path):
    rgb = np.random.default_rng(0).integers(0, 255, (700, 1100, 3), np.uint8)
    write_pyramid(tmp_path / "s.tiff", rgb, 0.88)
    with openslide.OpenSlide(tmp_path / "s.tiff") as slide:
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(0.88)
        assert slide.level_count == 4
        np.testing.assert_array_equal(np.asarray(slide.read_region((0, 0), 0, (1100, 700)))[..., :3], rgb)


@pytest.mark.parametrize(
    "seams",
    [
        lambda y, x: 60 * ((y // 256 + x // 256) % 2),
        lambda y, x: 90 * ((y // 203 + x // 150) % 3),
        lambda y, x: 80 * (x % 200 < 24) + 0 * y,
    ],
    ids=["chequerboard", "three_levels", "overlaps"],
)
def test_seams_between_fields_are_not_tissue(seams):
    steps = seams(*np.ogrid[:512, :512])
    medium = np.random.default_rng(0).normal(100, 8, (2, 512, 512)) + steps
    assert not Section(0, medium.astype(np.uint16), (1, 1)).survey.has_tissue
    assert len(cut_patches(Section(0, (tissue_plane() + steps).astype(np.uint16), (1, 1)), Patching()).pixels) == 2


def fading_error(plane, dark, axis, patching):
    """The mean change in the cytoplasm's grey levels when the light falls to a quarter."""
    light = np.geomspace(1, 1 / 4, plane.shape[axis]).reshape((-1, 1) if axis == 1 else -1)
    faded = (dark + (plane - float(dark)) * light).astype(np.uint16)
    even, uneven = (cut_patches(Section(0, p, (1, 1)), patching).pixels[..., 1] for p in (plane, faded))
    return np.abs(even.astype(int) - uneven).mean()


@pytest.mark.parametrize("axis", [1, 2])
def test_a_fading_light_sheet_is_evened_out(axis):
    plane = np.tile(tissue_plane()[:, :256], (1, 2, 2))
    plane[:, :40] = tissue_plane()[:, -40:, :1]
    assert fading_error(plane, 100, axis, Patching(upright=False)) < 6
    assert fading_error(plane, 100, axis, Patching(upright=False, even_light=False)) > 30


@pytest.mark.parametrize("axis", [1, 2])
def test_a_fade_over_the_real_plane_is_evened_out(real_data, axis):
    (section,) = Biopsy(open_volume(real_data / "otls/prostate_plane"), ReadOptions((1, 1, 1))).sections()
    assert fading_error(section.pixels, 280, axis, Patching(upright=False)) < 6
    assert section.exposure_warning is None


@pytest.mark.parametrize("colour", ["fluorescence", "he"])
def test_swapping_y_and_x_gives_the_same_patches(colour):
    plane = tissue_plane()[:, :, :456]
    along, across = (cut_patches(Section(0, p, (1, 1)), Patching(colour=colour)) for p in (plane, plane.swapaxes(1, 2)))
    assert along.positions.tolist() == across.positions[:, ::-1].tolist() == [[0, 0], [0, 1]]
    assert np.abs(along.pixels.astype(int) - across.pixels).max() <= 1


@pytest.mark.parametrize("ceiling", [255, 4095, 65535])
def test_clipped_nuclei_are_reported_at_any_bit_depth(ceiling):
    plane = tissue_plane()
    assert Section(0, plane, (1, 1)).exposure_warning is None
    plane[0] = (plane[0] * (ceiling / 4000)).clip(0, ceiling)
    assert "saturated: in slice 0, 6% of the tissue" in Section(0, plane, (1, 1)).exposure_warning
