import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from yaozarrs import validate_zarr_store

from pathio import Volume, convert_volume, open_volume
from pathio.export import convert

save = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("volume_writers.py")))
VOXELS = np.random.default_rng(0).integers(0, 65535, (2, 9, 21, 30), np.uint16)


def in_memory(voxels, chunks, reads, voxel_um=(1, 1, 1)):
    def read(channels, region):
        reads.append((block := voxels[list(channels)][:, *region]).nbytes)
        return block

    return Volume(Path("v"), "test", voxels.shape[1:], voxels.dtype, ("a", "b"), voxel_um, 1, chunks, (), read)


@pytest.mark.parametrize("write", [save.bdv, save.imaris, save.imagej_over_4_gb, save.slice_folder])
def test_a_copy_is_valid_and_has_the_same_voxels_names_and_size(tmp_path, write):
    with open_volume(write(tmp_path, VOXELS)) as volume:
        convert_volume(volume, tmp_path / "copy.ome.zarr")
    validate_zarr_store(tmp_path / "copy.ome.zarr")
    copy = open_volume(tmp_path / "copy.ome.zarr")
    assert (copy.voxel_um, copy.channels, copy.levels) == (volume.voxel_um, volume.channels, 2)
    np.testing.assert_array_equal(copy.read([0, 1]), VOXELS)


def test_levels_are_means_and_thick_slices_are_merged_late(tmp_path):
    voxels = np.random.default_rng(0).random((2, 4, 6, 1100), np.float32)
    convert_volume(in_memory(voxels, (1, 6, 1100), [], (2, 1, 1)), tmp_path / "v.zarr")
    image = zarr.open_group(tmp_path / "v.zarr", mode="r")
    scales = [d["coordinateTransformations"][0]["scale"][1:] for d in image.attrs["ome"]["multiscales"][0]["datasets"]]
    assert scales == [[2, 1, 1], [2, 2, 2], [4, 4, 4], [8, 8, 8]]
    np.testing.assert_allclose(image["1"][:], voxels.reshape(2, 4, 3, 2, 550, 2).mean((3, 5)), rtol=1e-5)
    assert image["3"].shape == (2, 1, 1, 138)


@settings(max_examples=6)
@given(st.sampled_from([(1, 21, 30), (4, 8, 8), (9, 3, 5)]), st.integers(0, 2))
def test_any_axis_becomes_depth_in_blocks_of_bounded_size(tmp_path_factory, chunks, axis):
    path, reads = tmp_path_factory.mktemp("copy") / "v.zarr", []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convert, "BLOCK_BYTES", 3000)
        patch.setattr(convert, "CHUNK", (8, 16, 16))
        convert_volume(convert.with_depth_first(in_memory(VOXELS, chunks, reads, (1, 2, 3)), axis), path)
    assert max(reads) <= 4096
    assert sum(reads) == VOXELS.nbytes
    assert open_volume(path).voxel_um[0] == axis + 1
    np.testing.assert_array_equal(open_volume(path).read([0, 1]), np.moveaxis(VOXELS, axis + 1, 1))


def test_colours_stay_colours(tmp_path):
    voxels = np.random.default_rng(0).integers(0, 255, (3, 2, 8, 8), np.uint8)
    convert_volume(replace(in_memory(voxels, (1, 8, 8), []), channels=("red", "green", "blue")), tmp_path / "v.zarr")
    assert open_volume(tmp_path / "v.zarr").rgb
