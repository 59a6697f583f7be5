"""BigDataViewer's transforms, which are written x first, the last to be applied first."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pathio import Biopsy, PathioError, open_volume

VOXELS = np.random.default_rng(0).integers(1, 65535, (2, 12, 20, 30), np.uint16)
save = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("volume_writers.py")))
CALIBRATED = np.diag([1, 2, 4])
TURNED = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])


def affine(linear=None, shift=(0, 0, 0)):
    numbers = np.column_stack([np.eye(3) if linear is None else linear, shift]).ravel()
    return f"<ViewTransform><affine>{' '.join(map(str, numbers))}</affine></ViewTransform>"


def registered(xml, first, second=None):
    views = "".join(
        f'<ViewRegistration timepoint="0" setup="{setup}">{steps}</ViewRegistration>'
        for setup, steps in enumerate([first, second or first])
    )
    xml.write_text(xml.read_text().replace("</SpimData>", f"<ViewRegistrations>{views}</ViewRegistrations></SpimData>"))
    return xml


@pytest.mark.parametrize(
    ("steps", "voxel_um"),
    [
        (affine(), (2, 1, 0.5)),
        (affine(CALIBRATED), (2, 1, 0.5)),
        (affine(CALIBRATED / 2, (70, 8, 9)), (2, 1, 0.5)),
        (affine(TURNED * 1.004) + affine(CALIBRATED), (2, 1, 0.5)),
        (affine(np.diag([1, 1, 1.5])) + affine(CALIBRATED), (3, 1, 0.5)),
    ],
)
def test_a_scale_corrects_the_voxel(tmp_path, steps, voxel_um):
    with open_volume(registered(save.bdv(tmp_path, VOXELS), steps)) as volume:
        assert volume.voxel_um == pytest.approx(voxel_um)
        np.testing.assert_array_equal(volume.read([0, 1]), VOXELS)


def test_a_scale_that_contradicts_the_voxel_is_asked_about(tmp_path):
    with open_volume(registered(save.bdv(tmp_path, VOXELS), affine(3 * CALIBRATED))) as volume:
        assert volume.voxel_um is None
        with pytest.raises(PathioError, match=r"registration disagree.*`voxel_um"):
            Biopsy(volume)


@pytest.mark.parametrize("write", [save.bdv, save.bdv_n5])
def test_a_shifted_channel_is_put_in_its_place(tmp_path, write):
    moved = affine(shift=(-3.2, 10, 4)) + affine(CALIBRATED)
    expected = np.zeros_like(VOXELS)
    expected[0], expected[1, 1:, 5:, :-3] = VOXELS[0], VOXELS[1, :-1, :-5, 3:]
    with open_volume(registered(write(tmp_path, VOXELS), affine(CALIBRATED), moved)) as volume:
        volume.check_whole([0, 1])
        for region in (np.s_[:, :, :], np.s_[:1, 2:9, 20:99], np.s_[3:7, 4:6, 28:]):
            np.testing.assert_array_equal(volume.read([1, 0], region), expected[::-1, *region])


@pytest.mark.parametrize(
    ("first", "second", "fault"),
    [
        (affine(), affine(TURNED), "turns"),
        (affine(), affine(np.diag([-1, 1, 1]), (29, 0, 0)), "mirrors"),
        (affine(), affine(shift=(27, 0, 0)), "side by side"),
        (affine([[1, 0, 0], [0, 1, 0.7], [0, 0, 1]]), None, "deskewed"),
    ],
)
def test_what_a_shift_cannot_undo_is_refused(tmp_path, first, second, fault):
    with pytest.raises(PathioError, match=f"registration .*{fault}.*Fuse it"):
        open_volume(registered(save.bdv(tmp_path, VOXELS), first, second))
