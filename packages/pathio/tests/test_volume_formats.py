import json

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from pathio import PathioError, find_volumes, fingerprint, open_volume, write_ome_zarr

VOXELS = np.random.default_rng(0).integers(0, 65535, (2, 12, 20, 30), np.uint16)


def write_bdv(folder, unit="um", size="0.5 1 2", attribute="channel", times=1):
    with h5py.File(folder / "v.h5", "w") as file:
        for time in range(times):
            for setup, channel in enumerate(VOXELS):
                file.create_dataset(f"t{time:05}/s{setup:02}/0/cells", data=channel.view(np.int16), chunks=(4, 8, 8))
    setups = "".join(
        f"<ViewSetup><id>{i}</id><voxelSize><unit>{unit}</unit><size>{size}</size></voxelSize>"
        f"<attributes><{attribute}>{i}</{attribute}></attributes></ViewSetup>"
        for i in range(2)
    )
    xml = f"<SpimData><ImageLoader><hdf5>v.h5</hdf5></ImageLoader><ViewSetups>{setups}</ViewSetups></SpimData>"
    (folder / "v.xml").write_text(xml, "utf-8")
    return folder / "v.xml"


def write_zarr(folder):
    write_ome_zarr(folder / "v.ome.zarr", lambda z: VOXELS[:, z], 12, (2, 1, 0.5), ["a", "b"])
    return folder / "v.ome.zarr"


def write_zarr_04(folder):
    """As bioformats2raw does: version 2, five axes, the image in 0/, and here an overall scale too."""
    image = zarr.open_group(folder / "v.zarr", mode="w", zarr_format=2).create_group("0")
    image.create_array("full", data=VOXELS[None], chunks=(1, 2, 5, 8, 8))
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    level = {"path": "full", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 200, 100, 50]}]}
    overall = [{"type": "scale", "scale": [1, 1, 10, 10, 10]}]
    image.attrs["multiscales"] = [{"axes": axes, "datasets": [level], "coordinateTransformations": overall}]
    return folder / "v.zarr"


def write_imagej(folder, **more):
    metadata = {"axes": "ZCYX", "spacing": 2, "unit": "\\u00B5m"}
    tifffile.imwrite(folder / "v.tif", VOXELS.swapaxes(0, 1), imagej=True, resolution=(2, 1), metadata=metadata, **more)
    return folder / "v.tif"


def write_imagej_with_one_directory(folder):
    return write_imagej(folder, truncate=True)


def write_ome_tiff(folder):
    sizes = {"axes": "CZYX", "PhysicalSizeZ": 2, "PhysicalSizeY": 1, "PhysicalSizeX": 0.5}
    tifffile.imwrite(folder / "v.ome.tif", VOXELS, metadata=sizes, compression="zlib")
    return folder / "v.ome.tif"


def write_slices(folder, name):
    for channel in range(2):
        for z in range(12):
            path = folder / name.format(c=channel, z=z, stain=["nuc", "eosin"][channel])
            path.parent.mkdir(exist_ok=True, parents=True)
            Image.fromarray(VOXELS[channel, z]).save(path)
    return folder


@pytest.mark.parametrize(
    "write", [write_bdv, write_zarr, write_zarr_04, write_imagej, write_imagej_with_one_directory, write_ome_tiff]
)
def test_each_format_gives_the_same_voxels_and_size(tmp_path, write):
    with open_volume(write(tmp_path)) as volume:
        assert volume.voxel_um == pytest.approx((2, 1, 0.5))
        np.testing.assert_array_equal(volume.read([0, 1]), VOXELS)
        np.testing.assert_array_equal(volume.read([1, 0], np.s_[3:7, 2:9, 5:]), VOXELS[::-1, 3:7, 2:9, 5:])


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
    expected = {write(tmp_path) for write in (write_bdv, write_zarr, write_imagej)}
    (tmp_path / "notes.xml").write_text("<notes/>")
    assert set(find_volumes(tmp_path)) == expected


@pytest.mark.parametrize(("unit", "voxel"), [("µm", (2, 1, 0.5)), ("cm", (2e4, 1e4, 5e3)), ("pixel", None)])
def test_bigdataviewer_units(tmp_path, unit, voxel):
    with open_volume(write_bdv(tmp_path, unit)) as volume:
        assert volume.voxel_um == voxel


@pytest.mark.parametrize(("fault", "message"), [({"attribute": "tile"}, "Fuse it"), ({"times": 2}, "2 time points")])
def test_acquisitions_that_are_not_one_image_are_refused(tmp_path, fault, message):
    with pytest.raises(PathioError, match=message):
        open_volume(write_bdv(tmp_path, **fault))


def test_b3d_compression_is_named(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file.create_dataset("t00000/s00/0/cells", (4, 4, 4), "i2", compression=32016, allow_unknown_filter=True)
    with pytest.raises(PathioError, match="B3D"):
        open_volume(tmp_path / "v.h5")


def test_a_wrong_chunk_separator_does_not_read_as_zeros(tmp_path):
    description = write_zarr_04(tmp_path) / "0" / "full" / ".zarray"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"dimension_separator": "/"}))
    with pytest.raises(PathioError, match="separator"):
        open_volume(tmp_path / "v.zarr")


def test_a_trillion_voxels_are_refused(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file.create_dataset("t00000/s00/0/cells", (10_000,) * 3, "i2", chunks=(8, 8, 8))
    with pytest.raises(PathioError, match="at most"):
        open_volume(tmp_path / "v.h5")


@pytest.mark.parametrize("write", [write_imagej, write_imagej_with_one_directory, write_ome_tiff])
def test_half_a_tiff_is_an_error(tmp_path, write):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PathioError, match=path.name), open_volume(path) as volume:
        volume.read(range(len(volume.channels)))


def test_the_fingerprint_notices_one_changed_chunk(tmp_path):
    path = write_zarr(tmp_path)
    before = fingerprint([path])
    assert fingerprint([path]) == before
    zarr.open_array(path / "0", mode="r+")[0, 0, 0, 0] = 1
    assert fingerprint([path]) != before


@pytest.mark.parametrize(
    ("name", "shape", "channels", "voxel"),
    [
        ("volumes/brain_two_channel", (8, 510, 667), 2, None),
        ("volumes/bdv/mri-stack.h5", (27, 226, 186), 1, (1e5, 1e4, 1e4)),
        ("volumes/bdv/xyc-fluo-cells-bdv-hdf5.xml", (1, 512, 512), 3, None),
        ("volumes/ome_zarr/4d_dataset_v4.ome.zarr", (16, 64, 64), 3, None),
        ("volumes/ome_zarr/zarr_java_v0.5.ome.zarr", (8, 16, 16), 2, (0.5, 0.5, 0.5)),
        ("volumes/tiff/xyzc_16bit__dna_conf_wf.tif", (45, 130, 133), 2, (0.499, 0.512, 0.512)),
        ("otls/prostate_plane", (1, 2000, 800), 2, None),
        ("otls/prostate_nerve_stack", (88, 640, 640), 1, None),
    ],
)
def test_files_written_by_other_tools(real_data, name, shape, channels, voxel):
    with open_volume(real_data / name) as volume:
        assert (volume.shape, len(volume.channels)) == (shape, channels)
        assert volume.voxel_um == (voxel and pytest.approx(voxel, abs=1e-3))
        assert volume.read([0]).any()
