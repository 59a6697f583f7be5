"""Headers that claim a trillion voxels, opened by one process under a 2 GB cap of memory."""

import json
import os
import runpy
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import tifffile

from pathio import PathioError, documents, open_volume, read_annotations
from pathio.annotations import reading

save = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("volume_writers.py")))
SMALL, SIDE = np.ones((2, 6, 7, 9), np.uint8), 10_000
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import pathio
def refusal(path):
    try:
        pathio.is_slide(path), pathio.find_volumes(path)
        (pathio.open_slide if "slide" in path else pathio.open_volume)(path)
    except pathio.PathioError as error:
        return str(error)
print(json.dumps([refusal(path) for path in sys.argv[1:]]))
"""


def edit_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def edit_tiff(path, side=None, **replacements):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tags, description = tiff.pages.first.tags, tiff.pages.first.description
        for old, new in replacements.values():
            assert old in description
            description = description.replace(old, new)
        if replacements:
            tags["ImageDescription"].overwrite(description)
        for name in ("ImageWidth", "ImageLength") if side else ():
            tags[name].overwrite(side, dtype="I")
    return path


def bdv(folder):
    with h5py.File(folder / "v.h5", "w") as file:
        file.create_dataset("t00000/s00/0/cells", (SIDE,) * 3, "i2", chunks=(8, 8, 8))
    return folder / "v.h5"


def imaris(folder):
    with h5py.File(folder / "v.ims", "w") as file:
        group = file.create_group("DataSet/ResolutionLevel 0/TimePoint 0/Channel 0")
        group.create_dataset("Data", (SIDE,) * 3, "u2", chunks=(8, 8, 8))
        group.attrs.update({f"ImageSize{axis}": str(SIDE) for axis in "XYZ"})
    return folder / "v.ims"


def n5(folder):
    edit_json(save.n5(folder, SMALL) / "raw/attributes.json", dimensions=[SIDE, SIDE, SIDE, 2])
    return folder / "v.n5"


def bdv_n5(folder):
    xml = save.bdv_n5(folder, SMALL)
    for file in folder.rglob("attributes.json"):
        edit_json(file, dimensions=[SIDE] * 3)
    return xml


def ome_zarr(folder, shape=(1, 2, SIDE, SIDE, SIDE), **more):
    edit_json(save.zarr_04(folder, SMALL) / "0/full/.zarray", shape=shape, **more)
    return folder / "v.zarr"


def zarr_channels(folder):
    return ome_zarr(folder, (1, 10**12, 1, 1, 1))


def zarr_chunk(folder):
    return ome_zarr(folder, (1, 2, 6, 7, 9), chunks=(1, 1, SIDE, SIDE, SIDE))


def zarr_slide(folder):
    return ome_zarr(folder, (1, 3, 1, 10**6, 10**6))


def ome_tiff(folder):
    return edit_tiff(save.ome_tiff(folder, SMALL), z=('SizeZ="6"', f'SizeZ="{10**12}"'))


def companion(folder):
    path = save.ome_tiff_companion(folder, SMALL)
    path.write_text(path.read_text().replace('SizeZ="6"', f'SizeZ="{10**12}"'))
    return path


def imagej(folder):
    return edit_tiff(save.imagej(folder, SMALL), z=("slices=6", f"slices={10**11}"), n=("=12", f"={2 * 10**11}"))


def tiff_page(folder):
    tifffile.imwrite(folder / "v.tif", SMALL[0, 0], metadata=None)
    return edit_tiff(folder / "v.tif", 10**6)


def slices(folder):
    tiff_page(folder)
    return folder


def tiled_slide(folder):
    tifffile.imwrite(folder / "s.svs", np.ones((16, 16, 3), np.uint8), tile=(16, 16), metadata=None)
    return edit_tiff(folder / "s.svs", 10**6)


def png_slide(folder):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", 10**6, 10**6, 8, 2, 0, 0, 0), b"IDAT")
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    (folder / "s.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    return folder / "s.png"


def pngs(folder):
    return png_slide(folder).parent


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_trillion_voxels_are_refused_in_every_format(tmp_path):
    claims = [bdv, imaris, n5, bdv_n5, ome_zarr, zarr_channels, zarr_chunk, zarr_slide, ome_tiff, companion, imagej]
    claims += [tiff_page, slices, tiled_slide, png_slide, pngs]
    paths = []
    for claim in claims:
        (tmp_path / claim.__name__).mkdir()
        paths.append(claim(tmp_path / claim.__name__).relative_to(tmp_path))
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread's buffers count against the cap.
    said = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], cwd=tmp_path, env=one_thread)
    for path, message in zip(paths, json.loads(said), strict=True):
        assert any(words in (message or "") for words in ("at most", "limit", "fewer planes")), (path, message)


@pytest.mark.parametrize("write", [save.bdv, save.zarr_sharded, save.n5, save.ome_tiff, save.ome_tiff_companion])
def test_descriptions_have_a_limit_of_size(tmp_path, monkeypatch, write):
    monkeypatch.setattr(documents, "MAX_BYTES", 100)
    with pytest.raises(PathioError, match="for XML or JSON"):
        open_volume(write(tmp_path, SMALL))


def test_outlines_have_a_limit_of_vertices_and_expand_no_entities(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_VERTICES", 3)
    line = {"type": "LineString", "coordinates": [[i, i * i] for i in range(4)]}
    (tmp_path / "a.json").write_text(json.dumps({"type": "Feature", "geometry": line}))
    (tmp_path / "a.xml").write_text('<!DOCTYPE a [<!ENTITY b "bbbb">]><Annotations>&b;</Annotations>')
    for name, message in (("a.json", "3 vertices"), ("a.xml", "EntitiesForbidden")):
        with pytest.raises(PathioError, match=message):
            read_annotations(tmp_path / name)
