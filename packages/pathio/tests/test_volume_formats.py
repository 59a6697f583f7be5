import json
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from pathio import Biopsy, PathioError, ReadOptions, find_volumes, is_slide, open_volume, stamp, volume_name

VOXELS = np.random.default_rng(0).integers(0, 65535, (2, 12, 20, 30), np.uint16)
save = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("volume_writers.py")))


def write_slices(folder, name):
    for channel in range(2):
        for z in range(12):
            path = folder / name.format(c=channel, z=z, stain=["nuc", "eosin"][channel])
            path.parent.mkdir(exist_ok=True, parents=True)
            Image.fromarray(VOXELS[channel, z]).save(path)
    return folder


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("write", save.WRITERS)
def test_each_format_gives_the_same_voxels_and_size_to_many_threads(tmp_path, write, dtype):
    voxels = VOXELS.astype(dtype)
    regions = [np.s_[:, :, :], np.s_[3:7, 2:9, 5:], np.s_[11:40, 17:40, 29:30], np.s_[0:1, :, 3:17]]
    with open_volume(write(tmp_path, voxels)) as volume, ThreadPoolExecutor(4) as pool:
        assert volume.voxel_um == (None if write is save.slice_folder else pytest.approx(save.VOXEL_UM))
        assert (volume.shape, volume.dtype.name, volume.rgb) == ((12, 20, 30), dtype, False)
        np.testing.assert_array_equal(volume.read([0, 1]), voxels)
        for region, block in zip(regions, pool.map(lambda region: volume.read([1, 0], region), regions), strict=True):
            np.testing.assert_array_equal(block, voxels[::-1, *region])


@pytest.mark.parametrize("write", save.WRITERS)
def test_a_folder_stands_for_its_volume_once(tmp_path, write):
    write(tmp_path, VOXELS)
    (tmp_path / "notes.xml").write_text("<notes/>")
    (found,) = find_volumes(tmp_path)
    assert (volume_name(found), is_slide(found)) == ("v_c0_z0" if write is save.ome_tiff_parts else "v", False)
    with open_volume(tmp_path) as volume:
        assert volume.shape == (12, 20, 30)


@pytest.mark.parametrize(
    "name",
    [
        "ch{c}/{z}.tif",
        "ch{c}/ch{c}{z:04}.tif",
        "s0{c}_{z:05}.tif",
        "ch{c}{z:04}.tif",
        "B17_2024_z{z}_c{c}.png",
        "{z}_{c}.tif",
    ],
)
def test_slice_folders_are_read_in_depth_order(tmp_path, name):
    write_slices(tmp_path, name)
    Image.new("L", (4, 4)).save(tmp_path / "preview.png")
    (tmp_path / "._0.tif").write_text("resource fork")
    np.testing.assert_array_equal(open_volume(tmp_path).read([0, 1]), VOXELS)


def test_named_channel_folders_keep_their_names(tmp_path):
    volume = open_volume(write_slices(tmp_path, "{stain}/{z}.tif"))
    np.testing.assert_array_equal(volume.read([volume.channels.index("nuc")])[0], VOXELS[0])


def test_a_missing_slice_is_named(tmp_path):
    (write_slices(tmp_path, "ch{c}/{z}.tif") / "ch1" / "7.tif").unlink()
    with pytest.raises(PathioError, match="channel ch1 has no file numbered 7"):
        open_volume(tmp_path)


def test_patients_folders_are_never_taken_for_channels(tmp_path):
    write_slices(tmp_path, "patient{c}/{z}.tif")
    assert [path.name for path in find_volumes(tmp_path)] == ["patient0", "patient1"]


def test_a_folder_stands_for_its_volumes_once_each(tmp_path):
    expected = {write(tmp_path, VOXELS) for write in (save.bdv, save.zarr_04, save.imagej, save.imaris)}
    assert set(find_volumes(tmp_path)) == expected
    with pytest.raises(PathioError, match="not one volume, but holds 4"):
        open_volume(tmp_path)


@pytest.mark.parametrize(
    ("unit", "voxel"),
    [("µm", (2, 1, 0.5)), ("cm", (2e4, 1e4, 5e3)), ("nanometer", (2e-3, 1e-3, 5e-4)), ("pixel", None)],
)
def test_bigdataviewer_units(tmp_path, unit, voxel):
    with open_volume(save.bdv(tmp_path, VOXELS, unit=unit)) as volume:
        assert volume.voxel_um == voxel


@pytest.mark.parametrize(("write", "name"), [(save.bdv, "v.h5"), (save.bdv_n5, "v.n5")])
def test_bigdataviewers_pixels_have_a_voxel_size_only_beside_their_xml(tmp_path, write, name):
    xml = write(tmp_path, VOXELS)
    with open_volume(tmp_path / name) as volume:
        assert volume.voxel_um == save.VOXEL_UM
    xml.unlink()
    with open_volume(tmp_path / name) as volume:
        assert volume.voxel_um is None


def test_int16_that_is_declared_stays_signed(tmp_path):
    save.bdv(tmp_path, VOXELS)
    with h5py.File(tmp_path / "v.h5", "r+") as file:
        file.create_group("s00").attrs["dataType"] = "int16"
    with open_volume(tmp_path / "v.h5") as volume:
        np.testing.assert_array_equal(volume.read([0, 1]), VOXELS.view(np.int16))


@pytest.mark.parametrize("write", [save.bdv, save.bdv_n5])
def test_unfused_tiles_are_refused(tmp_path, write):
    with pytest.raises(PathioError, match="Fuse it"):
        open_volume(write(tmp_path, VOXELS, attribute="tile"))


@pytest.mark.parametrize("write", [save.bdv, save.bdv_n5, save.imaris, save.zarr_04, save.ome_tiff])
def test_one_of_several_time_points_must_be_chosen(tmp_path, write):
    with open_volume(write(tmp_path, VOXELS, times=3)) as volume:
        assert (volume.time_points, volume.shape) == (3, (12, 20, 30))
        for unchosen in (lambda: volume.read([0]), lambda: Biopsy(volume), lambda: volume.at(3)):
            with pytest.raises(PathioError, match=r"time points.*`time`"):
                unchosen()
        for time in range(3):
            biopsy = Biopsy(volume, ReadOptions(time=time))
            assert biopsy.settings()["time"] == time
            np.testing.assert_array_equal(biopsy.volume.read([0, 1]), np.roll(VOXELS, time, axis=-1))
            assert biopsy.volume.sources == volume.sources


def test_a_single_time_point_is_no_setting(tmp_path):
    with open_volume(save.zarr_04(tmp_path, VOXELS)) as volume:
        assert "time" not in Biopsy(volume, ReadOptions(time=0)).settings()
        with pytest.raises(PathioError, match="only one time point"):
            Biopsy(volume, ReadOptions(time=1))


@pytest.mark.parametrize(
    ("write", "lost"),
    [
        (save.bdv, "v.h5"),
        (save.bdv_linked, "v-00.part"),
        (save.ome_tiff_parts, "v_c1_z11.ome.tif"),
        (save.ome_tiff_companion, "v_c0_z3.ome.tif"),
        (save.ome_tiff_companion, "v.companion.ome"),
    ],
)
def test_a_missing_part_is_named(tmp_path, write, lost):
    write(tmp_path, VOXELS)
    (tmp_path / lost).unlink()
    with pytest.raises(PathioError, match=f"{lost}.* is missing"):
        open_volume(find_volumes(tmp_path)[0])


def test_a_renamed_ome_tiff_still_opens(tmp_path):
    tifffile.imwrite(tmp_path / "v.ome.tif", VOXELS, metadata={"axes": "CZYX"})
    np.testing.assert_array_equal(open_volume((tmp_path / "v.ome.tif").rename(tmp_path / "w.tif")).read([0, 1]), VOXELS)


def test_imaris_channels_keep_their_names(tmp_path):
    with open_volume(save.imaris(tmp_path, VOXELS)) as volume:
        assert volume.channels == ("TO-PRO-3", "Eosin")


def test_n5_datasets_of_two_patients_are_never_channels(tmp_path):
    for name, voxels in zip(("patient1", "patient2"), VOXELS, strict=True):
        save.n5_dataset(tmp_path / "v.n5" / name, voxels)
    with pytest.raises(PathioError, match="Name the one"):
        open_volume(tmp_path / "v.n5")
    np.testing.assert_array_equal(open_volume(tmp_path / "v.n5/patient2").read([0])[0], VOXELS[1])


@pytest.mark.parametrize("axes", ["yx", "zyx", "cyx", "zcyx", "zyxc"])
def test_ome_zarr_with_any_axes_and_no_units(tmp_path, axes):
    voxels = VOXELS[: 2 if "c" in axes else 1, : 12 if "z" in axes else 1]
    image = zarr.open_group(tmp_path / "v.zarr", mode="w", zarr_format=2)
    image.create_array("a/b", data=np.einsum(f"czyx->{axes}", voxels))
    image.attrs["multiscales"] = [{"axes": list(axes), "datasets": [{"path": "a/b"}]}]
    volume = open_volume(tmp_path / "v.zarr")
    np.testing.assert_array_equal(volume.read(range(len(voxels))), voxels)
    assert volume.voxel_um is None


def test_a_newer_ome_zarr_is_refused(tmp_path):
    description = save.zarr_sharded(tmp_path, VOXELS) / "zarr.json"
    description.write_text(description.read_text().replace('"0.5"', '"0.6"'))
    with pytest.raises(PathioError, match="newer"):
        open_volume(description.parent)


def test_b3d_compression_is_named(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file.create_dataset("t00000/s00/0/cells", (4, 4, 4), "i2", compression=32016, allow_unknown_filter=True)
    with pytest.raises(PathioError, match="B3D"):
        open_volume(tmp_path / "v.h5")


def test_a_wrong_chunk_separator_does_not_read_as_zeros(tmp_path):
    description = save.zarr_04(tmp_path, VOXELS) / "0" / "full" / ".zarray"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"dimension_separator": "/"}))
    with pytest.raises(PathioError, match="separator"):
        open_volume(tmp_path / "v.zarr")


@pytest.mark.parametrize("write", [save.imagej, save.imagej_over_4_gb, save.ome_tiff, save.imaris])
def test_half_a_file_is_an_error(tmp_path, write):
    path = write(tmp_path, VOXELS)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PathioError, match=path.name), open_volume(path) as volume:
        volume.read(range(len(volume.channels)))


def test_the_fingerprint_notices_one_changed_chunk(tmp_path):
    path = save.zarr_sharded(tmp_path, VOXELS)
    before = stamp([path])
    assert stamp([path]) == before
    zarr.open_array(path / "s0", mode="r+")[0, 0, 0, 0] = 1
    assert stamp([path]) != before


@pytest.mark.parametrize("name", ["{}_ch{{}}.tif", "C{{}}-{}.tif", "{}_C3_channel_{{}}_fused.tiff", "{} 48{{}}nm.tif"])
def test_stacks_are_channels_only_of_their_own_biopsy(tmp_path, name):
    biopsies = {"p1": VOXELS, "p2": VOXELS[::-1]}
    for patient, voxels in biopsies.items():
        save.stack_per_channel(tmp_path, voxels, name.format(patient))
    for path, (patient, voxels) in zip(find_volumes(tmp_path), biopsies.items(), strict=True):
        assert volume_name(path).startswith(patient)
        np.testing.assert_array_equal(open_volume(path).read([0, 1]), voxels)


def test_stacks_named_for_their_stains_say_which_is_which(tmp_path):
    for stain, channel in zip(("TO-PRO-3", "Eosin"), VOXELS, strict=True):
        save.stack_per_channel(tmp_path, [channel], f"b7_{stain}.tif")
    biopsy = Biopsy(open_volume(tmp_path))
    np.testing.assert_array_equal(biopsy.volume.read(biopsy.channels), VOXELS)


def test_stacks_of_two_patients_or_with_channels_of_their_own_stay_apart(tmp_path):
    save.stack_per_channel(tmp_path, VOXELS, "patient{}.tif")
    for core in (1, 2):
        save.imagej(tmp_path, VOXELS).rename(tmp_path / f"b_c{core}.tif")
    assert [path.stem for path in find_volumes(tmp_path)] == ["b_c1", "b_c2", "patient0", "patient1"]


def test_unlike_stacks_are_named(tmp_path):
    with pytest.raises(PathioError, match=r"scan_ch1.tif is \(11, 20, 30\)"):
        open_volume(save.stack_per_channel(tmp_path, [VOXELS[0], VOXELS[1, 1:]]))
