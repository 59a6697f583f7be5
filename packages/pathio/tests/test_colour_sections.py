"""Folders of sections that are already in H&E colours."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from pathio import (
    Biopsy,
    Patching,
    PathioError,
    ReadOptions,
    cut_patches,
    find_slides,
    find_volumes,
    open_slide,
    open_volume,
)

SIZED = ReadOptions((40, 1, 1))


def section(seed, z=0):
    """Tissue in the upper half, whose pattern drifts with depth."""
    pattern = cv2.resize(np.random.default_rng(seed).random((40, 40)), (512, 512))[:, z : z + 256]
    rgb = np.where(pattern[..., None] > 0.6, (90, 50, 140), (235, 140, 190)).astype(np.uint8)
    rgb[256:] = 255
    return rgb


def write(folder, specimen, numbers=(246, 291, 335), seed=0):
    for z, number in enumerate(numbers):
        tifffile.imwrite(folder / f"{specimen}_{number}.tiff", section(seed, z))


def test_sections_keep_their_own_colours_and_have_tissue(tmp_path):
    write(tmp_path, "S001_A")
    tifffile.imwrite(tmp_path / "S001_A_202.tiff", np.full((512, 256, 3), 255, np.uint8))
    biopsy = Biopsy(open_volume(tmp_path), SIZED)
    biopsy.check_pixels()
    blank, _, second, _ = biopsy.sections()
    assert not blank.survey.has_tissue
    np.testing.assert_array_equal(second.false_colour(), section(0, 1))
    np.testing.assert_array_equal(
        cut_patches(second, Patching(colour="he", upright=False)).pixels, [section(0, 1)[:256]]
    )
    np.testing.assert_array_equal(second.false_colour_region(slice(5, 99), slice(9, 300)), section(0, 1)[5:99, 9:])
    assert second.false_colour_region(slice(5, 99), slice(9, 300), 2).shape == (24, 62, 3)
    (unmixed,) = cut_patches(second, Patching(upright=False)).pixels
    np.testing.assert_array_equal(unmixed[..., 0] > 128, section(0, 1)[:256, :, 0] == 90)


def test_each_specimen_of_a_folder_is_a_volume_and_never_a_channel_or_a_slide(tmp_path):
    write(tmp_path, "S001_A")
    write(tmp_path, "S002_A", (1, 2), seed=1)
    specimens = [tmp_path / "S001_A", tmp_path / "S002_A"]
    assert find_volumes(tmp_path) == find_slides(tmp_path) == specimens
    assert [open_volume(path).shape[0] for path in specimens] == [3, 2]
    with pytest.raises(PathioError, match="2 specimens"):
        open_volume(tmp_path)
    with pytest.raises(PathioError, match="sections of one volume"):
        open_slide(specimens[0])


def test_sections_too_far_apart_to_look_alike_are_told_by_their_numbers(tmp_path):
    for number in (246, 291, 335):
        write(tmp_path, "a", [number], seed=number)
    assert find_slides(tmp_path) == [tmp_path / "a"]


@pytest.mark.parametrize("seeds", [(1, 2, 3), (1, 1, 1)])
def test_numbered_slides_of_one_size_stay_slides(tmp_path, seeds):
    for number, seed in enumerate(seeds):
        Image.fromarray(section(seed)).save(tmp_path / f"slide_{number}.png")
    assert len(find_slides(tmp_path)) == 3


@pytest.mark.parametrize(
    ("numbers", "options", "message"),
    [
        ((246, 291, 335), ReadOptions((40, 1, 1), 0, 1), "Leave out `nuclear`"),
        ((246, 291, 335), ReadOptions((0.9, 1, 1)), "from one file to the next"),
        ((246, 291, 379), SIZED, "no file numbered"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, numbers, options, message):
    write(tmp_path, "a", numbers)
    with pytest.raises(PathioError, match=message):
        Biopsy(open_volume(tmp_path), options).check_pixels()


def test_fluorescence_saved_as_rgb_needs_its_channels_named(tmp_path):
    for z in range(3):
        Image.fromarray((258 - section(0, z).astype(int)).astype(np.uint8) * np.uint8([1, 1, 0])).save(
            tmp_path / f"a_{z}.png"
        )
    with pytest.raises(PathioError, match="`nuclear=red`"):
        Biopsy(open_volume(tmp_path), SIZED).check_pixels()
    biopsy = Biopsy(open_volume(tmp_path), ReadOptions((4, 1, 1), "red", "green"))
    biopsy.check_pixels()
    assert biopsy.channels == (0, 1)


def test_grey_saved_as_colour_is_one_channel(tmp_path):
    for z in range(3):
        Image.fromarray(section(0, z)).convert("L").convert("RGB").save(tmp_path / f"a_{z}.png")
    assert open_volume(tmp_path).channels == ("0",)
