"""Reference values are from R: psych's ICC with lmer = FALSE, t.test and lm."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.stats.method_agreement import bland_altman, intraclass, least_squares

A = np.array([4.1, 2.3, 7.9, 5.5, 3.0, 10.2, 6.4, 1.8, 8.8, 4.9])
B = np.array([4.6, 2.1, 9.0, 5.4, 3.9, 11.8, 6.6, 2.2, 9.1, 5.8])


def test_intraclass_correlations_match_psych():
    absolute, consistency = (astuple(own)[:3] for own in intraclass(A, B))
    assert absolute == pytest.approx((0.967101080737, 0.696034948853, 0.993181568656))
    assert consistency == pytest.approx((0.982341326512, 0.930756303633, 0.995584533131))


def test_bias_limits_and_slope_match_r():
    bias, lower, upper = bland_altman(B - A)
    assert astuple(bias) == pytest.approx((0.56, 0.1578701466905, 0.9621298533095, 0.0117329021928))
    assert astuple(upper)[:3] == pytest.approx((1.661791994888, 0.949871971214, 2.373712018562))
    assert lower.estimate == pytest.approx(1.12 - upper.estimate)
    assert astuple(least_squares((A + B) / 2, B - A).slope) == pytest.approx(
        (0.1062193044001, -0.0210018508845, 0.2334404596848, 0.0903701066011)
    )


def test_identical_measurements_agree_perfectly():
    assert [astuple(own)[:3] for own in intraclass(A, A)] == [(1, 1, 1)] * 2


@given(st.floats(0.5, 50), st.floats(0.01, 100))
def test_an_offset_lowers_only_absolute_agreement_and_the_unit_changes_neither(offset, unit):
    absolute, consistency = intraclass(A, B)
    moved = intraclass(A * unit, (B + offset) * unit)
    assert moved[0].estimate < absolute.estimate
    assert moved[0].lower < moved[0].estimate < moved[0].upper
    assert moved[1].estimate == pytest.approx(consistency.estimate)
