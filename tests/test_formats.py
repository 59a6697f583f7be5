"""Every format, through the commands."""

import json
import runpy
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import fsspec
import numpy as np
import pytest
import tifffile
import torch

from pathfeat import PathfeatError
from pathfeat.carp3d import find_slice_files, group_specimens
from pathio import Biopsy, PathioError, Section, find_slides, open_slide, open_volume, stamp
from pathtool.phantom.biopsy import Lesion, PhantomBiopsy
from pathtool.triage.labels import Labels, open_cohort

save = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "packages/pathio/tests/volume_writers.py"))


@pytest.fixture(scope="module")
def voxels():
    """At the writers' 2 x 1 x 0.5 um, and above 32767 in places."""
    phantom = PhantomBiopsy(5, 8, 256, 512, 2, Lesion(2, 40))
    planes = np.stack([phantom.plane(z) for z in (1, 2, 3)], axis=1).repeat(2, axis=3)
    return (planes * (60_000 / planes.max())).astype(np.uint16)


@pytest.fixture
def risks(pathtool, biopsies, rows, tmp_path):
    def run(*arguments, model=biopsies / "model"):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        ran = pathtool("triage", "run", *arguments, "--model", model, "--out", tmp_path / "out", "--top", 1)
        assert ran.status == 0, ran.err
        return [[float(row["risk"]) for row in rows(file)] for file in (tmp_path / "out").glob("*/profile.csv")]

    return run


@pytest.fixture
def served(tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(403) if "forbidden" in self.path else super().send_head()

        def log_message(self, *_):
            pass

    (tmp_path / "www").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "www")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield tmp_path / "www", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_one_phantom_gives_one_risk_profile_in_every_format(pathtool, risks, voxels, tmp_path):
    for write in save.WRITERS:
        (folder := tmp_path / "in" / write.__name__).mkdir(parents=True)
        write(folder, voxels.astype(np.float32) if write is save.n5 else voxels)
    sections = (tmp_path / "in/slice_folder/v").rename(tmp_path / "v")
    assert pathtool("convert", sections, tmp_path / "in/copy.ome.zarr", "--voxel-um", "2,1,0.5").status == 0
    profiles = risks(tmp_path / "in") + risks(sections, "--voxel-um", "2,1,0.5")
    assert len(profiles) == len(save.WRITERS) + 1
    # Only the float copy may differ at all: its pixels are not rounded when they are resampled.
    assert sum(profile != profiles[-1] for profile in profiles) <= 1
    np.testing.assert_allclose(profiles, [profiles[-1]] * len(profiles), atol=0.01)
    assert len(set(profiles[0])) == 3


def test_convert_keeps_the_options_and_harms_nothing(pathtool, voxels, tmp_path):
    source, copy = save.zarr_04(tmp_path, voxels[::-1].swapaxes(1, 2)), tmp_path / "copy.ome.zarr"
    options = ["--nuclear", 1, "--depth-axis", 1, "--voxel-um", "1,2,0.5"]
    assert pathtool("convert", source, copy, *options).status == 0
    biopsy = Biopsy(open_volume(copy))
    assert biopsy.voxel_um == (2, 1, 0.5)
    np.testing.assert_array_equal(next(biopsy.sections([1])).pixels, voxels[:, 1])
    before = stamp([source, copy])
    assert pathtool("convert", source, copy).status == 2
    assert pathtool("convert", source, source, "--overwrite").status == 2
    assert stamp([source, copy]) == before
    before = stamp([copy])
    (source / "0/full/0.0.1.1.1").write_bytes(b"torn")
    assert pathtool("convert", source, copy, "--overwrite").status == 1
    assert (stamp([copy]), len(list(tmp_path.iterdir()))) == (before, 2)


def test_a_time_point_is_chosen_to_run_or_to_convert(pathtool, risks, biopsies, voxels, tmp_path):
    series, copy = save.zarr_04(tmp_path, voxels, times=3), tmp_path / "copy.ome.zarr"
    assert json.loads(pathtool("info", series, "--json").out)["time_points"] == 3
    assert "--time" in pathtool("convert", series, copy).err
    assert pathtool("convert", series, copy, "--time", 2).status == 0
    np.testing.assert_array_equal(open_volume(copy).read([0, 1]), save.over_time(voxels, 3)[2])
    assert risks(series, "--time", 2) == risks(copy)


def test_ome_zarr_by_its_url(pathtool, risks, served, tiny, voxels, tmp_path):
    folder, address = served
    local, url = save.zarr_sharded(tmp_path, voxels), f"{address}/v.zarr"
    save.zarr_04(folder, voxels)
    assert json.loads(pathtool("info", url, "--json").out)["shape"] == list(voxels.shape[1:])
    assert pathtool("convert", url, tmp_path / "copy.zarr").status == 0
    np.testing.assert_array_equal(open_volume(tmp_path / "copy.zarr").read([0, 1]), voxels)
    assert pathtool("encode", url, "--out", tmp_path / "features", *tiny).status == 0
    assert risks(url) == risks(local)
    (tmp_path / "t.csv").write_text(f"patient,volume,slice,label\na,{url},0,1\na,{url},1,0")
    with open_cohort(Labels(tmp_path / "t.csv")) as cohort:
        assert [source.biopsy.n_slices for source in cohort.sources] == [3]
    assert "no OME-Zarr image is there" in pathtool("info", f"{address}/none.zarr").err
    assert "cannot be reached" in pathtool("info", f"{address}/forbidden.zarr").err
    description = folder / "v.zarr/0/full/.zarray"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"dimension_separator": "/"}))
    with pytest.raises(PathioError, match="separator"):
        open_volume(url)


def test_a_changed_chunk_in_object_storage_changes_the_fingerprint(voxels, tmp_path):
    store, url = fsspec.filesystem("memory"), "memory://bucket/v.zarr"
    store.put(str(save.zarr_sharded(tmp_path, voxels)), url, recursive=True)
    volume = open_volume(Path(url).resolve())
    np.testing.assert_array_equal(volume.read([0, 1]), voxels)
    before = stamp(volume.sources)
    assert stamp([Path(url)]) == before
    store.pipe(f"{url}/s0/c/0/0/0/0", b"other")
    assert stamp(volume.sources) != before
    store.rm(url, recursive=True)


def test_false_coloured_sections_go_through_sections_train_and_run(pathtool, risks, rows, tiny, tmp_path):
    (folder := tmp_path / "cohort").mkdir()
    lines, size = ["case_id,slide_id,label"], ["--voxel-um", "40,1,1"]
    for n in range(4):
        phantom = PhantomBiopsy(n, 160, 256, 512, 40, Lesion(0, 160) if n % 2 else None)
        for z, number in enumerate((246, 291, 335)):
            rgb = Section(z, phantom.plane(z + 1), (1, 1)).false_colour()
            tifffile.imwrite(folder / f"S{n}_A_{number}.tiff", rgb)
        lines.append(f"S{n},S{n}_A_291,{('normal_tissue', 'tumor_tissue')[n % 2]}")
    (folder / "labels.csv").write_text("\n".join(lines))
    assert pathtool("triage", "sections", folder, "--out", tmp_path / "s", "--slice", 2, *size).status == 0
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "s/S3_A/slice-0002.tiff"), rgb)
    filled = [f"p{n},{row['volume']},2,{n % 2}" for n, row in enumerate(rows(tmp_path / "s/labels.csv"))]
    (tmp_path / "s/labels.csv").write_text("\n".join(["patient,volume,slice,label", *filled]))
    for table, colour in ((folder / "labels.csv", "he"), (tmp_path / "s/labels.csv", "fluorescence")):
        options = ["--out", tmp_path / colour, "--colour", colour, "--hidden", 8, *size, *tiny]
        ran = pathtool("triage", "train", table, *options)
        assert ran.status == 0, ran.err
        assert np.shape(risks(folder / "S0_A", folder / "S1_A", *size, model=tmp_path / colour)) == (2, 3)
    assert json.loads((tmp_path / "out/S0_A/result.json").read_text())["settings"]["pixels"] == "false-coloured RGB"
    risks(folder / "S0_A", *size)
    assert "trained on fluorescence" in " ".join(
        json.loads((tmp_path / "out/S0_A/result.json").read_text())["warnings"]
    )


VOLUMES = {
    "otls/prostate_plane": ([1, 2000, 800], 2, "uint16", None),
    "otls/prostate_nerve_stack": ([88, 640, 640], 1, "uint8", None),
    "volumes/brain_two_channel": ([8, 510, 667], 2, "uint16", None),
    "volumes/bdv/mri-stack.*": ([27, 226, 186], 1, "uint16", [1e5, 1e4, 1e4]),
    "volumes/bdv/xyc-fluo-*": ([1, 512, 512], 3, "uint8", None),
    "volumes/ims/*": ([1, 128, 128], 1, "uint16", None),
    "volumes/ome_zarr/4d_*": ([16, 64, 64], 3, "uint8", None),
    "volumes/ome_zarr/zarr_java_*": ([8, 16, 16], 2, "float32", [0.5, 0.5, 0.5]),
    "volumes/n5/*": ([1, 5, 7], 1, "uint8", None),
    "volumes/tiff/multifile*": ([5, 24, 18], 1, "uint8", None),
    "volumes/tiff/xyzc_*": ([45, 130, 133], 2, "uint16", [0.499, 0.512, 0.512]),
}
SLIDES = {
    "panda-006f6aa3.tiff": ([7680, 2048], 0.486, None),
    "panda-006f6aa3_mask.tiff": ([7680, 2048], 0.48, "not_he"),
    "CMU-1-Small-Region.svs": ([2967, 2220], 0.499, None),
    "tcga-cr-7395-01a-01-ts1.svs": ([3567, 4443], None, "no_pixel_size"),
    "camelyon_jpeg.dcm": ([700, 1152], 28.969, "too_coarse"),
    "test3-DAPI-2-(387).ndpi": ([4864, 3968], 0.228, "not_he"),
}


@pytest.mark.parametrize("pattern", VOLUMES)
def test_real_volumes(pathtool, real_data, pattern):
    (shape, channels, dtype, voxel_um), paths = VOLUMES[pattern], list(real_data.glob(pattern))
    assert paths
    for path in paths:
        facts = json.loads(pathtool("info", path, "--json").out)
        assert (facts["kind"], facts["shape"], len(facts["channels"])) == ("volume", shape, channels)
        assert (facts["dtype"], facts["voxel_um"]) == (dtype, voxel_um and pytest.approx(voxel_um, abs=1e-3))
        with open_volume(path) as volume:
            assert volume.read([0]).any()


def test_real_volumes_that_cannot_be_triaged_say_why(pathtool, biopsies, real_data, rows, tmp_path):
    pathtool("triage", "run", real_data / "volumes", "--model", biopsies / "model", "--out", tmp_path)
    messages = {row["volume"]: row["message"] for row in rows(tmp_path / "summary.csv")}
    assert len(messages) == 10
    for name, words in {
        "brain_two_channel": "--voxel-um",
        "4d_dataset_v4": "--nuclear and --cytoplasm",
        "4d_dataset_v5": "--nuclear and --cytoplasm",
        "xyc-fluo-cells-bdv-hdf5": "--nuclear and --cytoplasm",
        **dict.fromkeys(("mri-stack", "Minimal_IMS_File", "data-3.1.3", "multifile"), "only one channel"),
    }.items():
        assert words in messages[name]


def test_real_slides(pathtool, real_data, slides, tmp_path):
    assert {path.name for path in (real_data / "slides").iterdir()} == set(SLIDES)
    refused = [real_data / "slides" / name for name, (_, _, code) in SLIDES.items() if code]
    pathtool("ihc", "run", *refused, "--model", slides / "model", "--out", tmp_path)
    for name, (shape, mpp, code) in SLIDES.items():
        facts = json.loads(pathtool("info", real_data / "slides" / name, "--json").out)
        assert (facts["kind"], facts["shape"], facts["mpp"]) == ("slide", shape, mpp and pytest.approx(mpp, abs=2e-3))
        if code:
            assert json.loads((tmp_path / Path(name).stem / "result.json").read_text())["reason_code"] == code


def test_real_patches_and_carp3d_features(real_data):
    patches = find_slides(real_data / "tiles")
    assert (len(patches), {open_slide(path).shape for path in patches}) == (200, {(345, 345)})
    specimens = group_specimens(find_slice_files(real_data / "otls/carp3d_features"), None)
    assert [[found.features(i).shape[1:] for i in range(len(found.slices))] for found in specimens] == [
        [(1, 768)] * 5
    ] * 11


def test_carp3d_files_have_two_shapes_and_run_no_code(tmp_path):
    for number, content in enumerate((torch.ones(3, 4), torch.ones(3, 2, 4), partial(print, "ran"))):
        torch.save(content, tmp_path / f"a_{number}.pt")
    (specimen,) = group_specimens(find_slice_files(tmp_path), None)
    assert [specimen.features(i).shape for i in (0, 1)] == [(3, 1, 4), (3, 2, 4)]
    with pytest.raises(PathfeatError, match="UnpicklingError"):
        specimen.features(2)


def test_a_web_server_is_asked_for_every_chunk_or_the_image_is_refused(served, voxels, monkeypatch):
    folder, address = served
    (save.zarr_04(folder, voxels[:, :, :20, :20]) / "0/full/0.0.1.1.1").unlink()
    with open_volume(f"{address}/v.zarr") as volume, pytest.raises(PathioError, match="only partly copied"):
        volume.check_whole([0, 1])
    monkeypatch.setattr("pathio.volume.zarr_stores._Remote._MOST_ASKED", 3)
    with open_volume(f"{address}/v.zarr") as volume, pytest.raises(PathioError, match="too many to check"):
        volume.check_whole([0, 1])
