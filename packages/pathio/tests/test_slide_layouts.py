"""The same picture stored in other ways, and with parts left out."""

import shutil

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pathio import PathioError, find_slides, is_slide, open_slide, slide_name
from pathio.slide.downsamples import find_downsamples

TILE = 64
RGB = np.full((320, 832, 3), 240, np.uint8)
RGB[64:256, 64:704] = cv2.resize(np.random.default_rng(0).integers(60, 220, (4, 9, 3), np.uint8), (640, 192))
PLANES = RGB.transpose(2, 0, 1)
JPEG = {"compression": "jpeg"}


def shrunk(times):
    return cv2.resize(RGB, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)


def ycbcr():
    return np.asarray(Image.fromarray(RGB).convert("YCbCr"))


def tiff(path, pixels, tag=None, **how):
    described = {"metadata": {} if ".ome" in path.name else None, "photometric": "rgb", "tile": (TILE, TILE)}
    tifffile.imwrite(
        path, pixels, compressionargs={"level": 95} if JPEG.items() <= how.items() else None, **described | how
    )
    if tag:
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages.first.tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC[tag])
    return path


def ome_zarr(path, levels, stated=(1,), names=()):
    group = zarr.open_group(path, mode="w")
    for number, level in enumerate(levels):
        group.create_array(str(number), data=level.transpose(2, 0, 1), chunks=(3, TILE, TILE))
    scales = ([{"type": "scale", "scale": [1, um, um]}] for um in stated)
    datasets = [{"path": str(number), "coordinateTransformations": scale} for number, scale in enumerate(scales)]
    channels = [{"label": name} for name in names]
    group.attrs["ome"] = {"multiscales": [{"axes": list("cyx"), "datasets": datasets}], "omero": {"channels": channels}}
    return path


def padded_pyramid(path):
    with tifffile.TiffWriter(path) as file:
        for times in (1, 2, 4, 8, 16):
            level = shrunk(times)
            level = np.pad(level, [(0, -len(level) % TILE), (0, -level.shape[1] % TILE), (0, 0)])
            below = {"subifds": 4} if times == 1 and ".ome" in path.name else {}
            file.write(level, tile=(TILE, TILE), subfiletype=int(times > 1), **below)
    return path


def rgb_stream_tagged_ycbcr(path):
    boxes = (RGB[y : y + TILE, x : x + TILE] for y in range(0, 320, TILE) for x in range(0, 832, TILE))
    tiles = (imagecodecs.jpeg8_encode(box.copy(), 95, colorspace="rgb", outcolorspace="rgb") for box in boxes)
    return tiff(path, tiles, shape=RGB.shape, dtype="u1", compression="jpeg", subsampling=(1, 1))


BGR = {"photometric": "minisblack", "metadata": {"axes": "CYX", "Channel": {"Name": ["Blue", "Green", "Red"]}}}
APERIO = {"description": "Aperio Image Library v12\r\n832x320 |AppMag = 10|MPP = 1.0"}
LAYOUTS = {
    "12 bits.ome.tif": lambda path: tiff(path, RGB.astype("u2") << 4, metadata={"SignificantBits": 12}),
    "12 bits at the top.ome.tif": lambda path: tiff(path, RGB.astype("u2") << 8, metadata={"SignificantBits": 12}),
    "14 bits unstated.tif": lambda path: tiff(path, RGB.astype("u2") << 6),
    "12 bits in strips.tif": lambda path: tiff(path, RGB.astype("u2") << 4, tile=None),
    "12 bits.zarr": lambda path: ome_zarr(path, [RGB.astype("u2") << 4], names="RGB"),
    "tagged rgb.tif": lambda path: tiff(path, RGB, "RGB", **JPEG),
    "tagged rgb.ome.tif": lambda path: tiff(path, RGB, "RGB", subsampling=(1, 1), **JPEG),
    "tagged rgb.svs": lambda path: tiff(path, RGB, "RGB", **JPEG, **APERIO),
    "tagged ycbcr.tif": rgb_stream_tagged_ycbcr,
    "rgb planes tagged ycbcr.ome.tif": lambda path: tiff(path, PLANES, "YCBCR", planarconfig="separate", **JPEG),
    "planes in strips.tif": lambda path: tiff(path, PLANES, "YCBCR", planarconfig="separate", tile=None, **JPEG),
    "jpeg planes.tif": lambda path: tiff(path, PLANES, planarconfig="separate", **JPEG),
    "ycbcr planes.ome.tif": lambda path: tiff(
        path, ycbcr().transpose(2, 0, 1), "YCBCR", planarconfig="separate", **JPEG
    ),
    "ycbcr in strips.tif": lambda path: tiff(path, ycbcr(), photometric="ycbcr", subsampling=(1, 1), tile=None),
    "bgr.ome.tif": lambda path: tiff(path, PLANES[::-1], **BGR),
    "bgr.zarr": lambda path: ome_zarr(path, [RGB[..., ::-1]], names="BGR"),
    "padded.tif": padded_pyramid,
    "padded.ome.tif": padded_pyramid,
    "scale too small.zarr": lambda path: ome_zarr(path, [RGB, shrunk(4)], (1, 2)),
    "scale too large.zarr": lambda path: ome_zarr(path, [RGB, shrunk(2)], (1, 4)),
    "one scale for all.zarr": lambda path: ome_zarr(path, [RGB, shrunk(2), shrunk(4)], (1, 1, 1)),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_picture_at_every_scale(tmp_path, name):
    with open_slide(LAYOUTS[name](tmp_path / name), None if name.endswith(".svs") else 1) as slide:
        assert is_slide(slide.path)
        for times in (1, 2, 4, 8, 16):
            assert np.abs(slide.overview(times).astype(int) - shrunk(times)).mean() < 1.5
            assert not slide.unscanned(times).any()


@given(
    st.tuples(st.integers(300, 200_000), st.integers(300, 200_000)),
    st.sampled_from([2, 4]),
    st.sampled_from([np.floor, np.ceil]),
    st.sampled_from([1, 16, 256]),
)
def test_a_level_has_its_true_downsample_or_is_left_out(full, step, rounded, padding):
    true = [step**level for level in range(5)]
    shapes = [full, *(tuple(int(-(-rounded(size / d) // padding) * padding) for size in full) for d in true[1:])]
    shapes = [shape for shape in shapes if min(shape) > 0]
    found = find_downsamples(shapes, [(256, 256)] * len(shapes))
    for level, downsample in found.items():
        assert max(full) / downsample == pytest.approx(max(full) / true[level], abs=2)
    assert all(level in found for level, shape in enumerate(shapes) if max(shape) > 1024)


def test_a_zipped_zarr_is_a_slide(tmp_path):
    shutil.make_archive(tmp_path / "in/s", "zip", ome_zarr(tmp_path / "s.zarr", [RGB]))
    (tmp_path / "in/s.zip").rename(path := tmp_path / "in/s.ome.ozx")
    assert (find_slides(tmp_path / "in"), is_slide(path), slide_name(path)) == ([path], True, "s")
    with open_slide(path, 1) as slide:
        np.testing.assert_array_equal(slide.overview(1), RGB)


LEFT_OUT = np.zeros(RGB.shape[:2], bool)
LEFT_OUT[:64, 704:] = True
RGBA = np.dstack([RGB, ~LEFT_OUT * np.uint8(255)])


def without_tiles(path):
    boxes = [np.s_[y : y + TILE, x : x + TILE] for y in range(0, 320, TILE) for x in range(0, 832, TILE)]
    tiles = (None if LEFT_OUT[box].any() else RGB[box] for box in boxes)
    return tiff(path, tiles, shape=RGB.shape, dtype="u1", compression="zlib")


GAPS = {
    "tiles.tif": without_tiles,
    "tiles.ome.tif": without_tiles,
    "alpha.tif": lambda path: tiff(path, RGBA),
    "alpha.ome.tif": lambda path: tiff(path, RGBA),
    "alpha.png": lambda path: Image.fromarray(RGBA).save(path) or path,
    "chunks.zarr": lambda path: ome_zarr(path, [RGB * ~LEFT_OUT[..., None]]),
}


@pytest.mark.parametrize("name", GAPS)
def test_a_slide_says_where_it_has_no_pixels(tmp_path, name):
    with open_slide(GAPS[name](tmp_path / name), 1) as slide:
        for times in (1, 8):
            np.testing.assert_array_equal(slide.unscanned(times), LEFT_OUT[::times, ::times])
        assert slide.unscanned(7.3).shape == slide.overview(7.3).shape[:2]
        np.testing.assert_array_equal(slide.overview(1)[~LEFT_OUT], RGB[~LEFT_OUT])


@pytest.mark.parametrize("tile", [(TILE, TILE), None])
@pytest.mark.parametrize("kept", [(200, 500), (256, 832), (129, 512)])
def test_uncompressed_black_is_no_unfinished_copy(tmp_path, tile, kept):
    black = np.zeros_like(RGB)
    black[: kept[0], : kept[1]] = RGB[: kept[0], : kept[1]]
    with open_slide(path := tiff(tmp_path / "s.tif", black, tile=tile), 1) as slide:
        np.testing.assert_array_equal(slide.overview(1), black)
    whole = tiff(path, RGB, tile=tile).read_bytes()
    path.write_bytes(whole[: 1024 * kept[0] // 4096 * 4096].ljust(len(whole), b"\0"))
    with pytest.raises(PathioError, match="partly"):
        open_slide(path)
