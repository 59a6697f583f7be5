import numpy as np
from sklearn.metrics import roc_auc_score

from pathio import Patching, Section, cut_patches
from pathtool.phantom.biopsy import Lesion, PhantomBiopsy


def test_a_seed_decides_every_voxel_and_neighbouring_slices_are_alike():
    phantom = PhantomBiopsy(1, length_um=300, width_um=200)
    np.testing.assert_array_equal(phantom.plane(200), PhantomBiopsy(1, length_um=300, width_um=200).plane(200))
    near, far = (np.corrcoef(phantom.plane(200)[0].ravel(), phantom.plane(z)[0].ravel())[0, 1] for z in (201, 260))
    assert far < 0.3 < 0.7 < near


def test_the_truth_is_where_the_lesion_is_drawn():
    phantom = PhantomBiopsy(2, 200, 256, 256, 10, Lesion(75, 40))
    drawn = [z for z in range(20) if phantom.masks(z)[1].any()]
    assert drawn == [z for z in range(20) if phantom.is_high_grade(z)] == [8, 9, 10, 11]


def test_brightness_does_not_tell_the_grade():
    truth, measures = np.arange(120) % 2, []
    for seed, high in enumerate(truth):
        plane = PhantomBiopsy(seed, 400, 256, 512, lesion=Lesion(180, 40) if high else None).plane(200)
        patches = cut_patches(Section(0, plane, (1, 1)), Patching()).pixels
        measures.append([*plane.mean((1, 2)), *patches.mean((0, 1, 2))[:2]])
    gaps = [abs(roc_auc_score(truth, measure) - 0.5) for measure in np.transpose(measures)]
    assert max(gaps[:2]) < 0.1
    # Fused glands displace stroma, so a normalised patch that is two fifths lesion is a little paler in eosin.
    assert max(gaps[2:]) < 0.3
