from contextlib import ExitStack

import cv2
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pathio import PathioError, SlideTiles, Tiling, find_slides, find_tissue, is_slide, open_slide, write_pyramid
from pathio.slide.focus import MIN_SHARPNESS, sharpness

EOSIN, HAEMATOXYLIN = (225, 130, 185), (90, 50, 140)


def stained(shape, background=EOSIN, nuclei=HAEMATOXYLIN):
    spots = cv2.dilate((np.random.default_rng(0).random(shape) < 0.004).astype(np.uint8), np.ones((5, 5)))
    return np.where(spots[..., None], nuclei, background).astype(np.uint8)


def as_slide(folder, rgb, mpp=1.0):
    Image.fromarray(rgb).save(folder / "s.png", compress_level=1)
    return open_slide(folder / "s.png", mpp)


def write_zarr_slide(path, rgb):
    """Its second level is padded, so that only the scale says how coarse it is."""
    image, datasets = zarr.open_group(path, mode="w"), []
    for step, level in ((1, rgb), (4, np.pad(rgb[::4, ::4], [(0, 200), (0, 200), (0, 0)]))):
        image.create_array(str(step), data=np.moveaxis(level, 2, 0), chunks=(3, 512, 512))
        scale = {"type": "scale", "scale": [1, 0.265 * step, 0.265 * step]}
        datasets.append({"path": str(step), "coordinateTransformations": [scale]})
    axes = [{"name": "c", "type": "channel"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    image.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """Red and green give a pixel's own position, at 4 um a step; the pixels are 0.265 um."""
    y, x = np.indices((3001, 3003)) * 0.265 / 4
    rgb, folder = np.dstack([y, x, 0 * x + 99]).round().astype(np.uint8), tmp_path_factory.mktemp("ramps")
    write_pyramid(folder / "pyramid.tiff", rgb, 0.265)
    per_cm = {"resolution": (1e4 / 0.265,) * 2, "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(folder / "strips.tif", rgb, **per_cm)
    tifffile.imwrite(folder / "deep.tif", rgb.astype(np.uint16) * 257, **per_cm)
    tifffile.imwrite(
        folder / "s.ome.tif", rgb, tile=(256, 256), metadata={"PhysicalSizeX": 0.265, "PhysicalSizeY": 0.265}
    )
    sizes = {"PhysicalSizeX": 0.265, "PhysicalSizeY": 0.265}
    with tifffile.TiffWriter(folder / "planes.ome.tif") as tiff:  # As raw2ometiff does: a plane for each colour.
        planes, how = np.moveaxis(rgb, 2, 0), {"tile": (256, 256), "photometric": "minisblack"}
        tiff.write(planes, subifds=1, metadata={"axes": "CYX", **sizes}, **how)
        tiff.write(planes[:, ::4, ::4], subfiletype=1, **how)
    write_zarr_slide(folder / "z.ome.zarr", rgb)
    with ExitStack() as stack:
        yield [stack.enter_context(open_slide(path)) for path in find_slides(folder)]


@given(st.floats(0.2, 5), st.floats(0, 400), st.floats(0, 400))
def test_a_region_lands_at_its_place_and_scale_in_every_format(ramps, mpp, top, left):
    assert len(ramps) == 6
    y, x = (np.indices((64, 64)) + 0.5) * mpp
    for slide in ramps:
        rgb = slide.read((top, left), (64, 64), mpp)
        assert (
            np.abs(rgb[..., :2] - np.dstack([top + y, left + x]) / 4).max() < 2
        )  # Each level's rounding adds a little.


def test_beyond_the_edge_is_white(ramps):
    for slide in ramps:
        assert is_slide(slide.path)
        rgb = slide.read((-32, -32), (64, 64), 1)
        assert (rgb[:30].min(), rgb[40, 40, 2]) == (255, 99)


def test_transparent_pixels_are_glass(tmp_path):
    assert as_slide(tmp_path, np.zeros((8, 8, 4), np.uint8)).overview(1).min() == 255


def test_a_printing_resolution_is_no_pixel_size(tmp_path):
    Image.fromarray(stained((64, 64))).save(tmp_path / "s.jpg", dpi=(72, 72))
    with pytest.raises(PathioError, match="`mpp`"):
        open_slide(tmp_path / "s.jpg").overview(8)


@pytest.mark.parametrize("filler", [b"", b"\0"])
@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_a_slide_still_being_copied_is_refused(tmp_path, filler, compression):
    path = tmp_path / "s.tiff"
    tifffile.imwrite(path, stained((1024, 1024)), tile=(256, 256), compression=compression)
    half = path.stat().st_size // 2
    path.write_bytes(path.read_bytes()[:half] + filler * (path.stat().st_size - half))
    with pytest.raises(PathioError, match="partly"):
        open_slide(path)


@pytest.mark.parametrize("ink", [(30, 120, 70), (30, 50, 170), (30, 30, 35), (200, 30, 35), (130, 170, 220)])
def test_the_mask_keeps_a_thin_core_and_drops_glass_and_pen(tmp_path, ink):
    rgb = np.full((1024, 1024, 3), (236, 232, 238), np.uint8)
    rgb[100:140] = stained((40, 1024))
    cv2.circle(rgb, (500, 600), 250, ink, 90, cv2.LINE_AA)
    tissue = find_tissue(as_slide(tmp_path, rgb))
    assert tissue.not_he is None
    assert tissue.mask[13:17].all()
    assert not tissue.mask[20:].any()


def test_an_image_that_is_all_tissue_is_all_tissue(tmp_path):
    assert find_tissue(as_slide(tmp_path, stained((512, 512)))).mask.all()


@pytest.mark.parametrize(
    ("background", "nuclei", "why"),
    [
        ((2, 2, 8), (10, 10, 250), "fluorescence"),
        ((190, 150, 110), (90, 90, 160), "brown"),
        ((200, 200, 225), (90, 95, 165), "eosin"),
        ((150, 150, 150), (50, 50, 50), "no colour"),
    ],
)
def test_other_stains_are_not_he(tmp_path, background, nuclei, why):
    assert why in find_tissue(as_slide(tmp_path, stained((512, 512), background, nuclei))).not_he


@given(st.floats(0.2, 1))
def test_blur_is_told_from_a_pale_stain(strength):
    pale = (255 - strength * (255 - stained((256, 256)))).astype(np.uint8)
    noisy_blur = cv2.GaussianBlur(pale, (0, 0), 4) + np.random.default_rng(0).normal(0, 1, pale.shape)
    assert sharpness(noisy_blur)[0] < MIN_SHARPNESS < sharpness(pale)[0]


def test_normalisation_brings_two_laboratories_together(tmp_path):
    def tile(rgb, normalise):
        slide = as_slide(tmp_path, rgb)
        return SlideTiles(slide, find_tissue(slide), Tiling(256, normalise)).read((128, 128)).astype(float)

    ours, theirs = stained((512, 512)), stained((512, 512), (240, 175, 195), (140, 100, 190))
    assert (
        np.abs(tile(ours, True) - tile(theirs, True)).mean()
        < np.abs(tile(ours, False) - tile(theirs, False)).mean() / 3
    )
