"""Slides that other readers get wrong in silence."""

import struct
import sys
from types import SimpleNamespace

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from pathio import PathioError, find_tissue, open_slide

RGB = cv2.resize(np.random.default_rng(0).integers(0, 255, (9, 9, 3), np.uint8), (512, 512))
PER_CM = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER"}


def aperio(path, mpp=0.265, **how):
    description = f"Aperio Image Library v12\r\n512x512 |AppMag = 40|MPP = {mpp}"
    tifffile.imwrite(path, description=description, metadata=None, tile=(256, 256), **how)
    return path


def test_the_pixel_size_is_not_rounded_to_the_nominal_magnification(tmp_path):
    with open_slide(aperio(tmp_path / "s.svs", data=RGB, compression="jpeg")) as slide:
        assert (slide.format, slide.mpp) == ("aperio", (0.265, 0.265))


def test_jpeg_2000_in_ycbcr_comes_out_as_rgb(tmp_path):
    ycbcr = cv2.cvtColor(RGB, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]
    tiles = (ycbcr[y : y + 256, x : x + 256].copy() for y in (0, 256) for x in (0, 256))
    data = (imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False, reversible=True) for tile in tiles)
    path = aperio(tmp_path / "s.svs", 1, data=data, shape=RGB.shape, dtype="u1", compression=33003, photometric="rgb")
    with open_slide(path) as slide:
        assert np.abs(slide.overview(1).astype(int) - RGB).max() <= 2


def test_a_downsample_near_four_serves_a_scale_of_four_and_is_never_truncated(tmp_path):
    for side, expected in ((127, 4.03), (129, 3.97)):
        with tifffile.TiffWriter(tmp_path / "s.tiff") as tiff:
            tiff.write(np.zeros_like(RGB), tile=(64, 64), compression="zlib", **PER_CM)
            tiff.write(cv2.resize(RGB, (side, side)), tile=(64, 64), compression="zlib", subfiletype=1)
        with open_slide(tmp_path / "s.tiff") as slide:
            assert slide.downsamples[1] == pytest.approx(expected, abs=0.01)
            found = slide.read((256, 256), (60, 60), 4).astype(int)
        # A read starts on one of the level's pixels, so up to two full-resolution pixels aside.
        assert min(np.abs(found - RGB[at : at + 240 : 4, at : at + 240 : 4]).mean() for at in range(256, 261)) < 3


def test_an_ome_tiff_level_padded_to_whole_tiles_is_not_stretched(tmp_path):
    rgb = RGB[:400, :400]
    with tifffile.TiffWriter(tmp_path / "s.ome.tif") as tiff:
        tiff.write(rgb, tile=(128, 128), subifds=1)
        tiff.write(np.pad(rgb[::2, ::2], [(0, 56), (0, 56), (0, 0)]), tile=(128, 128), subfiletype=1)
    with open_slide(tmp_path / "s.ome.tif", 1) as slide:
        np.testing.assert_array_equal(slide.overview(2), rgb[::2, ::2])


def test_coordinates_start_at_the_scanned_area(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "s.tiff", RGB, tile=(256, 256), compression="zlib", **PER_CM)
    bounds = {f"openslide.bounds-{name}": px for name, px in {"x": 100, "y": 30, "width": 200, "height": 300}.items()}
    stored = openslide.OpenSlide.properties
    monkeypatch.setattr(openslide.OpenSlide, "properties", property(lambda slide: dict(stored.fget(slide)) | bounds))
    with open_slide(tmp_path / "s.tiff") as slide:
        assert slide.origin_px == (30, 100)
        np.testing.assert_array_equal(slide.overview(1), RGB[30:330, 100:300])


@pytest.mark.parametrize("name", ["s.tiff", "s.ome.tif"])
def test_tiles_that_were_never_scanned_are_glass(tmp_path, name):
    tiles = iter([RGB[:256, :256], None, None, RGB[256:, 256:]])
    tifffile.imwrite(tmp_path / name, tiles, shape=RGB.shape, dtype="u1", tile=(256, 256), compression="zlib")
    with open_slide(tmp_path / name, 1) as slide:
        whole = slide.overview(1)
    assert whole[:256, 256:].min() == 255
    np.testing.assert_array_equal(whole[256:, 256:], RGB[256:, 256:])


@pytest.mark.parametrize("name", ["s.svs", "s.ome.tif", "s.png"])
def test_an_icc_profile_is_applied(tmp_path, name):
    """The profile says that the stored red is green, and the stored green is red."""
    srgb = bytes(imagecodecs.cms_profile("srgb"))
    (count,) = struct.unpack_from(">I", srgb, 128)
    table = srgb[132 : 132 + 12 * count].replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    swapped = srgb[:132] + table + srgb[132 + len(table) :]
    if name == "s.png":
        Image.fromarray(RGB).save(tmp_path / name, icc_profile=swapped)
    elif name == "s.svs":
        aperio(tmp_path / name, data=RGB, iccprofile=swapped)
    else:
        tifffile.imwrite(tmp_path / name, RGB, tile=(256, 256), iccprofile=swapped)
    with open_slide(tmp_path / name, 1) as slide:
        assert np.abs(slide.overview(1).astype(int) - RGB[..., [1, 0, 2]]).mean() < 1


def test_a_tiny_biopsy_on_a_large_slide_is_kept(tmp_path):
    rgb = np.full((2000, 2000, 3), 242, np.uint8)
    rgb[1000:1025, 400:425] = (225, 130, 185)
    tifffile.imwrite(tmp_path / "s.tif", rgb)
    with open_slide(tmp_path / "s.tif", 4) as slide:
        assert find_tissue(slide).area_mm2 == pytest.approx(0.01, rel=0.2)


def test_a_second_scene_is_not_passed_over(tmp_path):
    for second, name in (("macro image", "one.ome.tif"), ("scene 2", "two.ome.tif")):
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            tiff.write(RGB, tile=(256, 256), metadata={"Name": "scene 1"})
            tiff.write(RGB[:400], tile=(256, 256), metadata={"Name": second})
    assert open_slide(tmp_path / "one.ome.tif").shape == (512, 512)
    with pytest.raises(PathioError, match="2 scenes"):
        open_slide(tmp_path / "two.ome.tif")


def test_a_corrupt_jpeg_tile_of_an_ome_tiff_is_an_error(tmp_path):
    tifffile.imwrite(path := tmp_path / "s.ome.tif", RGB, tile=(256, 256), compression="jpeg")
    assert np.abs(open_slide(path, 1).overview(1).astype(int) - RGB).mean() < 2
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[1] + tiff.pages[0].databytecounts[1] // 2)
        file.write(b"\xff\xd9" * 50)
    with pytest.raises(PathioError, match="damaged"):
        open_slide(path, 1).overview(1)


class FakeISyntax:
    """pyisyntax's interface. No tool writes iSyntax, so its decoder cannot be tested here."""

    level_dimensions, level_downsamples, mpp_x, mpp_y = ((512, 400), (128, 100)), (1, 4), 0.25, 0.25
    barcode = "S24-1"

    def __enter__(self):
        return self

    def read_region(self, x, y, width, height, level):
        rgba = np.dstack([RGB, np.full((512, 512), 255, np.uint8)])[:: 4**level, :: 4**level]
        return rgba[y : y + height, x : x + width]

    __exit__ = close = read_icc_profile = lambda *_: None


@pytest.fixture
def isyntax(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "isyntax", SimpleNamespace(ISyntax=SimpleNamespace(open=lambda _: FakeISyntax())))
    (tmp_path / "s.isyntax").write_text('<DataObject ObjectType="DPUfsImport">')
    return tmp_path / "s.isyntax"


def test_isyntax_is_asked_in_each_levels_own_pixels(isyntax):
    with open_slide(isyntax) as slide:
        assert (slide.shape, slide.mpp) == ((400, 512), (0.25, 0.25))
        assert slide.properties["isyntax.barcode"] == "S24-1"
        np.testing.assert_array_equal(slide.read((10, 20), (30, 30), 1), RGB[40:160:4, 80:200:4])


def test_an_isyntax_resolution_of_exactly_one_is_missing(isyntax, monkeypatch):
    monkeypatch.setattr(FakeISyntax, "mpp_x", 1.0)
    assert open_slide(isyntax).mpp is None


def test_isyntax_names_its_extra_and_refuses_other_files(isyntax, monkeypatch):
    isyntax.write_bytes(bytes(5000))
    with pytest.raises(PathioError, match="not an iSyntax file"):
        open_slide(isyntax)
    monkeypatch.setitem(sys.modules, "isyntax", None)
    with pytest.raises(PathioError, match=r"pip install .*\[isyntax\]"):
        open_slide(isyntax)
