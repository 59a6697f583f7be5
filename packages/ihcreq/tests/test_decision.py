from hypothesis import given
from hypothesis import strategies as st

from ihcreq.decision import decide
from ihcreq.requester import Assessment

share = st.floats(0, 1)


@given(score=share, threshold=share, unfamiliar=share, blurred=share)
def test_doubt_never_becomes_no_request(score, threshold, unfamiliar, blurred):
    found = decide(Assessment(score, score >= threshold, None, None, unfamiliar), threshold, blurred)
    assert (found.decision == "no_request") == (score < threshold and unfamiliar <= 0.5 and blurred <= 0.1)
    assert (found.decision == "request") == (score >= threshold and unfamiliar <= 0.5)
    assert (found.score is None) == (found.decision == "not_assessed") == bool(found.reason)
