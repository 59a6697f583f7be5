import numpy as np

from pathfeat.segmenter import TissueSegmenter


def overview(seed):
    random, (y, x) = np.random.default_rng(seed), np.indices((150, 201))
    mask = np.abs(y - random.uniform(40, 70) - 15 * np.sin(x / 30)) < 20
    tissue = np.array([215, 130, 185]) + random.normal(0, 22, (*mask.shape, 1))
    return np.where(mask[..., None], tissue, 243).clip(0, 255).astype(np.uint8), mask


def test_it_learns_tissue_and_ignores_pen_that_no_training_slide_had(tmp_path):
    TissueSegmenter.fit([overview(0), overview(1)], steps=150).save(tmp_path / "s.safetensors")
    rgb, mask = overview(2)
    rgb[120:140] = (25, 60, 160)
    found = TissueSegmenter.load(tmp_path / "s.safetensors").mask(rgb)
    assert 2 * (found & mask).sum() / (found.sum() + mask.sum()) > 0.95
    assert found[120:140].mean() < 0.02
