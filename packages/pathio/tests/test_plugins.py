import sys

import numpy as np
import pytest

import pathio
from pathio import plugins

READERS = """
import numpy as np
import pathio

def open_stack(path):
    voxels = np.load(path)
    def read(channels, region):
        return voxels[list(channels), *region]
    shape = voxels.shape[1:]
    return pathio.Volume(path, "toy", shape, voxels.dtype, ("nuclear", "eosin"), (2, 1, 1), 1, shape, (path,), read)

def open_picture(path):
    rgb = np.load(path)
    if rgb.ndim != 3:
        raise pathio.PathioError(f"{path}: is no picture.")
    read = pathio.level_reader([rgb.shape], [1], lambda level, rows, columns: rgb[rows, columns])
    return pathio.Slide(path, "toy", rgb.shape[:2], (1, 1), (1,), (path,), read)
"""
ENTRY_POINTS = """
[pathio.volume_readers]
stack.npy = toy_readers:open_stack
either.npy = toy_readers:open_stack
broken = toy_readers:absent
[pathio.slide_readers]
picture.npy = toy_readers:open_picture
either.npy = toy_readers:open_picture
"""


@pytest.fixture
def data(tmp_path, monkeypatch):
    (info := tmp_path / "toy_readers-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: toy-readers\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "toy_readers.py").write_text(READERS)
    monkeypatch.syspath_prepend(tmp_path)
    plugins._installed.cache_clear()
    (folder := tmp_path / "data").mkdir()
    for name in ("a.stack", "b.either"):
        np.save(folder / f"{name}.npy", np.full((2, 3, 4, 5), 7, np.uint16))
    for name in ("c.Picture", "d.either"):
        np.save(folder / f"{name}.npy", np.full((4, 5, 3), 9, np.uint8))
    yield folder
    plugins._installed.cache_clear()
    sys.modules.pop("toy_readers", None)


def test_a_plug_in_is_imported_only_to_open_its_files(data):
    assert pathio.is_slide(str(data / "c.Picture.npy"))
    assert (pathio.volume_name(data / "a.stack.npy"), pathio.slide_name(data / "c.Picture.npy")) == ("a", "c")
    assert "toy_readers" not in sys.modules


def test_its_files_are_found_and_opened(data):
    volumes = [path for path in pathio.find_volumes(str(data)) if not pathio.is_slide(path)]
    assert [pathio.volume_name(path) for path in volumes] == ["a", "b"]
    assert [pathio.slide_name(path) for path in pathio.find_slides(str(data))] == ["c", "d"]
    assert {pathio.open_volume(str(path)).read([1]).sum() for path in volumes} == {7 * 60}
    assert {pathio.open_slide(str(path)).overview(1).sum() for path in pathio.find_slides(data)} == {9 * 60}


def test_a_broken_plug_in_is_named(data):
    (data / "e.broken").touch()
    with pytest.raises(pathio.PathioError, match="toy_readers:absent cannot be loaded"):
        pathio.open_volume(data / "e.broken")
