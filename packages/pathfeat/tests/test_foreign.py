from dataclasses import replace

import h5py
import numpy as np
import pytest

from pathfeat import PathfeatError
from pathfeat.foreign import FeatureKind, read_feature_file

FEATURES = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
XY = np.array([[1000, 40], [1512, 40], [1000, 552], [7003, 3001]])
TRIDENT = {"patch_size": 256, "patch_size_level0": 512, "level0_magnification": 20, "target_magnification": 10}


def write(path, tool, features=FEATURES, **root):
    with h5py.File(path, "w") as file:
        if tool == "STAMP":
            file["feats"], file["coords"] = features.astype(np.float16), XY / 2
            file.attrs.update({"unit": "um", "tile_size_um": 256.0, "tile_size_px": 224, "extractor": "uni"} | root)
        else:
            file["features"], file["coords"] = features, XY
        if tool == "TRIDENT":
            file["coords"].attrs.update(TRIDENT)
            file["features"].attrs["encoder"] = np.bytes_("uni_v1")
    return path


@pytest.mark.parametrize(
    ("mpp", "kind"),
    [
        (0.5, FeatureKind("CLAM", None, 3, 256)),
        (None, FeatureKind("TRIDENT", "uni_v1", 3, 256, 256)),
        (None, FeatureKind("STAMP", "uni", 3, 256, 224)),
    ],
)
def test_every_tools_tiles_land_in_the_same_place(tmp_path, mpp, kind):
    found = read_feature_file(write(tmp_path / "s.h5", kind.tool), mpp)
    assert (found.kind, found.features.dtype) == (kind, np.float32)
    np.testing.assert_array_equal(found.features, FEATURES)
    np.testing.assert_array_equal(found.corners_um[:2], [[20, 500], [20, 756]])


@pytest.mark.parametrize(
    ("tool", "fault", "message"),
    [
        ("CLAM", {}, "`mpp`"),
        ("STAMP", {"unit": "px"}, "micrometres"),
        ("TRIDENT", {"features": FEATURES * [1, 1, np.nan]}, "not finite"),
        ("TRIDENT", {"features": FEATURES * [[1], [1], [0], [0]]}, "all zero"),
        ("TRIDENT", {"features": FEATURES[:3]}, "a row of each"),
    ],
)
def test_what_cannot_be_trusted_is_refused(tmp_path, tool, fault, message):
    with pytest.raises(PathfeatError, match=message):
        read_feature_file(write(tmp_path / "s.h5", tool, **fault))


def test_a_trillion_values_are_refused_unread(tmp_path):
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.create_dataset("features", (10**9, 1000), "f4", chunks=True)
        file.create_dataset("coords", (10**9, 2), "i8", chunks=True)
    with pytest.raises(PathfeatError, match="at most"):
        read_feature_file(tmp_path / "s.h5", 0.5)


def test_kinds_differ_in_all_but_a_scanners_exact_pixel_size():
    kind = FeatureKind("TRIDENT", "uni", 1024, 256, 256)
    assert kind.difference(replace(kind, tile_um=256 * 0.265 / 0.25)) is None
    for change in ({"tool": "STAMP"}, {"encoder": "resnet50"}, {"width": 768}, {"tile_um": 224}, {"tile_px": 512}):
        assert str(*change.values()) in kind.difference(replace(kind, **change))
