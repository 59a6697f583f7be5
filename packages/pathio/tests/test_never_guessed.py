"""What neither the file nor its pixels confirm is asked for."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from pathio import Biopsy, PathioError, ReadOptions, Volume


def volume(voxels, names=("0", "1"), voxel_um=(1, 1, 1)):
    def read(channels, region):
        return voxels[list(channels), *region]

    shape = voxels.shape[1:]
    return Volume(Path("v"), "test", shape, voxels.dtype, names, voxel_um, 1, shape, (), read)


def two_alike():
    random = np.random.default_rng(0)
    plane = random.normal(100, 5, (2, 1, 256, 256))
    plane[:, 0, 64:192] += cv2.resize(random.uniform(500, 3000, (16, 32)), (256, 128))
    return plane.astype(np.uint16)


@pytest.mark.parametrize("names", [("0", "1"), ("DAPI", "TO-PRO-3")])
def test_channels_that_look_alike_need_a_name_or_a_choice(names):
    with pytest.raises(PathioError, match="neither the names nor the pixels"):
        Biopsy(volume(two_alike(), names)).check_pixels()
    Biopsy(volume(two_alike(), names), ReadOptions(nuclear=1)).check_pixels()
    Biopsy(volume(two_alike(), ("DAPI", "488"))).check_pixels()


def test_cytokeratin_is_not_the_cytoplasm_stain():
    with pytest.raises(PathioError, match="Choose two"):
        Biopsy(volume(np.ones((3, 1, 8, 8), np.uint16), ("DAPI", "Cytokeratin 8", "561")))


def test_colours_are_taken_by_their_names():
    bgr = np.broadcast_to(np.array([200, 150, 240], np.uint8).reshape(3, 1, 1, 1), (3, 1, 16, 16))
    (section,) = Biopsy(volume(bgr, ("Blue", "Green", "Red"))).sections()
    assert section.false_colour()[8, 8].tolist() == [240, 150, 200]
