from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from ihcreq.members.interface import Runtime, TrainingSet
from ihcreq.members.residual_attention import ResidualAttention
from ihcreq.slides import Examples, Tiles

TINY = ResidualAttention(channels=8, side_um=64, side_px=48, epochs=3, batch_size=8, learning_rate=3e-3)


def tiles(spotted, count=16):
    """Noise, with or without a dark square in the middle."""

    def read(centre, side_um, side_px):
        rgb = np.random.default_rng(int(centre[0])).integers(150, 250, (side_px, side_px, 3), np.uint8)
        middle = slice(side_px // 2 - 6, side_px // 2 + 6)
        rgb[middle, middle] //= 1 + 3 * spotted
        return rgb

    return Tiles(np.ones((count, 1), np.float32), np.arange(2.0 * count).reshape(-1, 2), read)


TRAINING = TrainingSet(*(Examples([(tiles(spotted), np.arange(16))]) for spotted in (True, False)), None, "spots")


def test_the_full_network_is_the_papers_size():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = ResidualAttention().build()
        assert network.features(torch.empty(1, 3, 448, 448)).shape == (1, 2048)
    assert 11e9 < counter.get_total_flops() / 2 < 15e9


def test_it_learns_and_its_saliency_points_at_the_cause():
    kind = replace(TINY, epochs=15)
    networks = [kind.train(TRAINING, 0, Runtime())]
    assert kind.logits(networks, tiles(True)).min() > kind.logits(networks, tiles(False)).max()
    saliency = kind.saliency(networks, tiles(True), 0)
    assert saliency[14:34, 14:34].mean() > 2 * saliency.mean()


def test_a_stopped_training_resumes_to_the_same_network(tmp_path):
    def stop_after_one_epoch(done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        TINY.train(TRAINING, 0, Runtime(checkpoints=tmp_path, advance=stop_after_one_epoch))
    steps = []
    resumed = TINY.train(TRAINING, 0, Runtime(checkpoints=tmp_path, advance=steps.append))
    assert steps == [1 / 3] * 3
    torch.testing.assert_close(resumed.state_dict(), TINY.train(TRAINING, 0, Runtime()).state_dict(), rtol=0, atol=0)
