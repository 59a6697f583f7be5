from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import ttest_ind

from ihcreq.errors import IhcreqError
from ihcreq.impact import Group, Prices, expected_impact, observed_impact, welch_interval
from mil3d.thresholds import Rate, threshold_for


def test_the_papers_operating_point_with_false_orders_charged_to_the_negatives():
    assert astuple(expected_impact(380, 594, 0.9, 0.48)) == pytest.approx((1054.5, 62.7, 3136.32))
    with pytest.raises(IhcreqError, match="not 90"):
        expected_impact(380, 594, 90, 48)


def test_the_papers_audit_interval():
    assert welch_interval(Group(33.4, 16.0, 133), Group(17.9, 6.6, 128)) == pytest.approx((15.5, 12.5, 18.5), abs=0.05)


@given(st.integers(0, 1000))
def test_welch_equals_scipys(seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(5, 3, 7).tolist(), random.normal(2, 1, 12).tolist()
    assert welch_interval(Group.of(a), Group.of(b))[1:] == pytest.approx(
        ttest_ind(a, b, equal_var=False).confidence_interval()
    )


def test_a_case_gains_only_if_every_needed_block_is_ordered():
    slides = [
        (("whole", "1"), True, False),
        (("whole", "1"), False, True),  # Another level of the same block orders it.
        (("part", "1"), True, True),
        (("part", "2"), True, False),
        (("false", "1"), False, True),
        (("false", "1"), False, True),
        (("false", "2"), False, True),
    ]
    assert astuple(observed_impact(*zip(*slides, strict=True), Prices(24, 60, 10))) == (1, 1, 20)


@pytest.mark.parametrize("count", [10, 25, 100])
def test_the_threshold_reaches_its_sensitivity_on_new_slides(count):
    random, truth = np.random.default_rng(0), np.arange(2 * count) < count
    # Positive scores are uniform, so the sensitivity of a threshold t is 1 - t.
    thresholds = [threshold_for(0.9, random.random(2 * count) / (1 + ~truth), truth) for _ in range(500)]
    assert 0.895 < 1 - np.mean(thresholds) < 0.95


@given(st.integers(0, 1000), st.floats(-5, 5))
def test_the_threshold_follows_a_change_of_prevalence(seed, shift):
    truth = np.arange(20) < 10
    log_odds = np.random.default_rng(seed).normal(size=20) + 4 * truth
    usual, shifted = (logit(threshold_for(0.9, expit(log_odds + by), truth)) for by in (0, shift))
    assert shifted == pytest.approx(usual + shift)


def test_showing_ninety_percent_takes_29_patients_without_a_miss():
    assert Rate.of([True] * 28, range(28)).at_least < 0.9 < Rate.of([True] * 29, range(29)).at_least
    assert Rate.of([True] * 290, np.arange(29).repeat(10)) == Rate.of([True] * 29, range(29))
