import random

import pytest

from ihcreq.cases import SlideDecision, decide_cases

SLIDES = [
    SlideDecision("C1", "A1", "a", "request", 0.85),
    SlideDecision("C1", "B1", "b", "no_request", 0.1),
    SlideDecision("c-01", "b01", "c", "request", 0.93),
    SlideDecision("C1", "D1", "d", "not_assessed", reason="it is out of focus."),
    SlideDecision("C2", "A1", "e", "no_request", 0.2),
    SlideDecision("C2", "A1", "f", "not_assessed"),
    SlideDecision("C3", "A1", "g", "not_assessed"),
    SlideDecision("C3", "A1", "g", "no_request", 0.1),
]


@pytest.mark.parametrize("seed", range(5))
def test_blocks_are_ranked_and_no_is_said_only_of_a_case_that_was_all_judged(seed):
    first, second, rescanned = decide_cases(random.Random(seed).sample(SLIDES, len(SLIDES)))
    assert [(block.slides[0].slide, block.score) for block in first.requested] == [("c", 0.93), ("a", 0.85)]
    assert (first.decision, first.note) == ("request", "Not judged in this case: d (it is out of focus).")
    assert (second.decision, second.note) == ("not_assessed", "Not judged in this case: f.")
    assert (rescanned.decision, rescanned.note) == ("no_request", "")


def test_slides_are_joined_only_by_what_they_name():
    unnamed = [SlideDecision("", "", name, "request", 0.9) for name in "ab"]
    namesakes = [SlideDecision("1", "", name, "request", 0.8, patient=name[0]) for name in ("p1", "p2", "q1")]
    assert [len(case.blocks) for case in decide_cases(unnamed + namesakes)] == [1, 1, 2, 1]
