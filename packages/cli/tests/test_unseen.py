from types import SimpleNamespace

import numpy as np
import pytest

from pathio import Coverage
from pathtool.encoding.unseen import Account


@pytest.mark.parametrize(
    ("stroke_px", "decisions"),
    [(5, ["no_request", "no_request", "request"]), (50, ["no_request", "not_assessed", "request"])],
)
def test_a_slide_seen_through_ink_is_cleared_only_by_a_margin(stroke_px, decisions):
    tissue, veil = np.ones((100, 100), bool), np.zeros((100, 100), bool)
    veil[:, :stroke_px] = True
    account = Account.of(Coverage.of(tissue, {}), veil, np.zeros((1, 2)), 64)
    familiar = {"unfamiliar": np.zeros(1, bool), "unfamiliar_share": 0, "why_unfamiliar": None}
    found = [account.decide(SimpleNamespace(score=score, **familiar), 0.5)[0][0] for score in (0.24, 0.26, 0.5)]
    assert [one.decision for one in found] == decisions
