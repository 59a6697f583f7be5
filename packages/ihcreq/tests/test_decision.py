import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ihcreq.decision import decide
from ihcreq.requester import Assessment

share = st.floats(0, 1)
causes = st.sampled_from([None, ("ink", "ink covers 1 mm2.")])


@given(score=share, threshold=share, unfamiliar=share, blurred=share, region=st.booleans(), unseen=causes)
def test_doubt_never_becomes_no_request(score, threshold, unfamiliar, blurred, region, unseen):
    assessment = Assessment(score, score >= threshold, None, unfamiliar, np.array([False, region]))
    found, all_seen = decide(assessment, threshold, blurred, unseen), blurred <= 0.1 and not region and not unseen
    assert (found.decision == "no_request") == (score < threshold and unfamiliar <= 0.5 and all_seen)
    assert (found.decision == "request") == (score >= threshold and unfamiliar <= 0.5)
    assert (found.score is None) == (found.decision == "not_assessed") == bool(found.reason)
