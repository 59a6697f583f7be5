"""Each fast reader against the plain one."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import h5py
import numpy as np
import openslide
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st

from pathio import PathioError, open_slide, open_volume, write_ome_zarr
from pathio.slide import own_tiles
from pathio.slide.colour import on_white
from pathio.volume import native
from pathio.volume.hdf5 import read_datasets

RGB = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 255, (600, 700, 3), np.uint8), (0, 0), 1)
VOXELS = np.random.default_rng(0).integers(0, 65535, (2, 12, 20, 30), np.uint16)
SPAN = st.tuples(st.integers(0, 11), st.integers(1, 40)).map(lambda pair: slice(pair[0], sum(pair)))


def write_tiled(path, **how):
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4):
            tiff.write(RGB[::step, ::step], tile=(112, 128), subfiletype=int(step > 1), metadata=None, **how)
    return path


def compare_with_openslide(path, monkeypatch):
    """Returns how often the slide asked OpenSlide while many threads read it."""
    rng, asked = np.random.default_rng(0), []
    with openslide.OpenSlide(path) as plain, open_slide(path) as slide:
        reads = [
            (level, (int(y * down), int(x * down)), (150, 170))
            for level, down in enumerate(plain.level_downsamples)
            for y, x in rng.integers(-100, np.array(slide.shape) / down, (20, 2))
        ]
        expected = [on_white(plain.read_region(at[::-1], level, size[::-1])) for level, at, size in reads]
        real = openslide.OpenSlide.read_region
        monkeypatch.setattr(openslide.OpenSlide, "read_region", lambda *a: asked.append(1) or real(*a))
        with ThreadPoolExecutor(8) as pool:
            np.testing.assert_array_equal(list(pool.map(lambda read: slide.reader(*read), reads)), expected)
    return len(asked)


@pytest.mark.parametrize(
    "how",
    [
        {"compression": "jpeg"},
        {"compression": "jpeg", "subsampling": (1, 1)},
        {"compression": "jpeg", "compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)},
        {"compression": "zlib", "predictor": True},
        {"compression": "lzw"},
    ],
)
def test_own_tiles_are_openslides_pixels(tmp_path, monkeypatch, how):
    assert compare_with_openslide(write_tiled(tmp_path / "s.tiff", **how), monkeypatch) == 2  # One proof a level.


@pytest.mark.parametrize(("name", "levels"), [("panda-006f6aa3.tiff", 3), ("CMU-1-Small-Region.svs", 1)])
def test_own_tiles_of_scanners_files(real_data, monkeypatch, name, levels):
    assert compare_with_openslide(real_data / "slides" / name, monkeypatch) == levels


def test_a_decoder_that_disagrees_with_openslide_is_not_used(tmp_path, monkeypatch):
    real = own_tiles.decode_jpeg_tile
    monkeypatch.setattr(own_tiles, "decode_jpeg_tile", lambda *a: real(*a)[..., ::-1])
    assert compare_with_openslide(write_tiled(tmp_path / "s.tiff", compression="jpeg"), monkeypatch) > 40


def test_one_corrupt_tile_is_an_error_not_a_blank(tmp_path):
    path = write_tiled(tmp_path / "s.tiff", compression="jpeg")
    with tifffile.TiffFile(path) as tiff:
        middle = tiff.pages[0].dataoffsets[8] + tiff.pages[0].databytecounts[8] // 2
    with path.open("r+b") as file:
        file.seek(middle)
        file.write(b"\xff\xd9" * 50)
    with open_slide(path, 1) as slide, pytest.raises(PathioError, match="damaged"):
        slide.overview(1)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    with h5py.File(tmp_path_factory.mktemp("h5") / "v.h5", "w") as file:
        kinds = [{}, {"compression": "gzip"}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf"}]
        for dtype in ("u1", "<i2", ">u2", "f4"):
            for i, how in enumerate(kinds):
                dataset = file.create_dataset(f"{dtype}/{i}", (12, 20, 30), dtype, chunks=(5, 8, 7), fillvalue=3, **how)
                dataset[:, :15] = VOXELS[0, :, :15].astype(dtype)  # The last row of chunks is never written.
        file.flush()
        yield [list(group.values()) for group in file.values()]


@given(st.tuples(SPAN, SPAN, SPAN))
def test_hdf5_chunks_are_h5pys_voxels(datasets, region):
    for group in datasets:
        np.testing.assert_array_equal(read_datasets(group, region), [dataset[region] for dataset in group])


def test_a_corrupt_gzip_chunk_is_an_error(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        cells = file.create_dataset("t00000/s00/0/cells", data=VOXELS[0], chunks=(4, 8, 8), compression="gzip")
        stored = cells.id.read_direct_chunk((0, 0, 0))[1]
        cells.id.write_direct_chunk((4, 8, 8), stored[:100] + b"wrong" + stored[105:])
    with open_volume(tmp_path / "v.h5") as volume, pytest.raises(PathioError, match="damaged"):
        volume.read([0])


def test_zarr_from_many_threads_is_zarrs_voxels(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "SMALLEST_BYTES", 0)
    write_ome_zarr(tmp_path / "v.zarr", lambda z: VOXELS[:, z], 12, (1, 1, 1), ["a", "b"])
    regions = [np.s_[z : z + 5, 3:99, z:] for z in range(12)]
    with open_volume(tmp_path / "v.zarr") as volume, ThreadPoolExecutor(8) as pool:
        for region, block in zip(regions, pool.map(lambda region: volume.read([0, 1], region), regions), strict=True):
            np.testing.assert_array_equal(block, zarr.open_array(tmp_path / "v.zarr" / "0", mode="r")[:, *region])


def test_opening_a_file_imports_only_its_own_libraries(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file["t00000/s00/0/cells"] = VOXELS[0]
    script = "import pathio, sys; pathio.is_slide(sys.argv[1]); pathio.open_volume(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "v.h5"], text=True).split()
    assert {"h5py", "zarr", "cv2", "openslide", "shapely", "tifffile", "tensorstore", "PIL"} & set(loaded) == {"h5py"}
