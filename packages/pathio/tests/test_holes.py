import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import fsspec
import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from pathio import PathioError, open_slide, open_volume, write_ome_zarr
from pathio.holes import Stored, hole_finder

VOXELS = np.random.default_rng(0).integers(1, 65535, (2, 12, 20, 30), np.uint16)
save = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("volume_writers.py")))


def hole_in(voxels, side):
    """As a writer that leaves out empty chunks would store it."""
    channels = {
        number: Stored(one.shape, side, frozenset(map(tuple, (np.argwhere(one) // side).tolist())))
        for number, one in enumerate(voxels)
    }
    return hole_finder(channels.get, lambda picked, face: voxels[picked, *face])(list(channels))


@given(st.integers(1, 12), st.integers(1, 20), st.integers(1, 30))
def test_padding_that_begins_inside_a_chunk_is_no_hole(z, y, x):
    voxels = np.pad(VOXELS[:, : z - (z % 4 == 0), : y - (y % 5 == 0), : x - (x % 6 == 0)], [(0, 0), *[(0, 15)] * 3])
    assert hole_in(voxels, (4, 5, 6)) is None


@given(st.sets(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 3), st.integers(0, 4)), min_size=1))
def test_any_lost_chunks_are_found(lost):
    voxels = VOXELS.copy()
    for channel, z, y, x in lost:
        voxels[channel, 4 * z : 4 * z + 4, 5 * y : 5 * y + 5, 6 * x : 6 * x + 6] = 0
    assert hole_in(voxels, (4, 5, 6))


def core(radius):
    """Along x, with the background subtracted. Its top is at z = 24."""
    z, y, _ = np.indices((2, 40, 200, 80))[1:] + 0.5
    return (np.hypot((z - 24 + radius) * 4, y - 100) < 4 * radius).astype(np.uint8)


@pytest.mark.parametrize("depth", [1, 4])
def test_sparse_tissue_may_taper_to_a_missing_chunk_but_not_break_off(depth):
    voxels = core(radius=10)
    assert hole_in(voxels, (depth, 200, 80)) is None
    voxels[:, 16:] = 0
    assert hole_in(voxels, (depth, 200, 80)) == "channel 0 breaks off at z = 15, where a chunk is missing"


def test_a_thin_rim_is_padding_only_if_every_channel_lacks_it():
    voxels = VOXELS.copy()
    voxels[1, ..., 28:] = 0
    assert hole_in(voxels, (4, 5, 2)) == "channel 1 breaks off at x = 27, where a chunk is missing"
    voxels[0, ..., 28:] = 0
    assert hole_in(voxels, (4, 5, 2)) is None


def test_a_thin_rim_that_every_channel_lacks_is_a_loss_if_tissue_runs_into_it():
    voxels = np.random.default_rng(0).normal(200, 15, (2, 40, 64, 64)).astype(np.uint16)
    voxels[:, 36:] = 0
    assert hole_in(voxels, (4, 64, 64)) is None
    voxels[:, 20:36, 10:30] += 900
    assert hole_in(voxels, (4, 64, 64)) == "channel 0 breaks off at z = 35, where a chunk is missing"


@pytest.mark.parametrize("write", [save.zarr_04, save.zarr_sharded, save.n5, save.n5_channels, save.bdv_n5])
def test_a_store_that_lacks_a_file_is_refused(tmp_path, write):
    path = write(tmp_path, VOXELS)
    open_volume(path).check_whole([0, 1])
    min(file for file in tmp_path.rglob("*[0-9]") if file.is_file()).unlink()
    with pytest.raises(PathioError, match="only partly copied"):
        open_volume(path).check_whole([0, 1])


def test_a_zip_or_an_address_that_lacks_a_chunk_is_refused(tmp_path):
    store = fsspec.filesystem("memory")
    (save.zarr_04(tmp_path, VOXELS) / "0/full/0.0.1.1.1").unlink()
    store.put(str(tmp_path / "v.zarr"), root := f"/{tmp_path.name}/v.zarr", recursive=True)
    for path in (f"memory:/{root}", shutil.make_archive(tmp_path / "v.zarr", "zip", tmp_path / "v.zarr")):
        with open_volume(path) as volume, pytest.raises(PathioError, match="only partly copied"):
            volume.check_whole([0, 1])


def test_imaris_that_was_half_written_is_refused(tmp_path):
    with h5py.File(path := save.imaris(tmp_path, VOXELS), "r+") as file:
        group = file["DataSet/ResolutionLevel 0/TimePoint 0/Channel 1"]
        whole = group.pop("Data")[:]
        group.create_dataset("Data", whole.shape, "u2", chunks=(8, 64, 64))[:8] = whole[:8]
    with open_volume(path) as volume, pytest.raises(PathioError, match="channel 1 breaks off at z = 7"):
        volume.check_whole([0, 1])


def test_hdf5_that_was_half_written_is_refused(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        for channel, voxels in enumerate(VOXELS):
            file.create_dataset(f"t00000/s0{channel}/0/cells", voxels.shape, "u2", chunks=(4, 8, 8))[:8] = voxels[:8]
    with open_volume(tmp_path / "v.h5") as volume, pytest.raises(PathioError, match="breaks off at z = 7"):
        volume.check_whole([0, 1])


@pytest.mark.parametrize(("colour", "whole"), [((240, 238, 241), True), ((225, 130, 190), False)])
def test_a_slide_may_leave_out_glass_but_not_tissue(tmp_path, colour, whole):
    picture = np.full((600, 1600, 3), colour, np.uint8).transpose(2, 0, 1)
    write_ome_zarr(path := tmp_path / "s.zarr", lambda z: picture, 1, (1, 1, 1), ["red", "green", "blue"])
    assert zarr.open_array(path / "0").chunks == (1, 1, 512, 512)
    for channel in range(3):
        shutil.rmtree(path / f"0/c/{channel}/0/0")
    if whole:
        assert open_slide(path).shape == (600, 1600)
    else:
        with pytest.raises(PathioError, match="only partly copied"):
            open_slide(path)
