import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitsview.stats.control_charts import control_chart

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BATCHES = np.repeat([-1, 0, 1, 2, 3], [40, 10, 25, 3, 12])


def chart(values, rate=0.1, seed=0):
    return control_chart(values, BATCHES, 4, rate, np.random.default_rng(seed))


def test_skewed_terms_and_uneven_batches_alarm_as_often_as_promised():
    random = np.random.default_rng(0)
    runs = [np.c_[random.lognormal(size=90), random.random(90) < 0.1] for _ in range(1000)]
    raised = np.mean([chart(own, seed=n).alarms.any() for n, own in enumerate(runs)])
    assert raised == pytest.approx(0.1, abs=0.025)


def test_a_symmetric_term_is_a_difference_in_standard_errors():
    values = np.random.default_rng(1).permutation(np.arange(87.0))
    values = np.insert(values, 75, [1e6] * 3)  # the batch that is too small to chart
    found, spread = chart(values[:, None]), np.arange(87).std(ddof=1)
    error = spread * np.sqrt(1 / 40 + 1 / 25)
    assert found.single[1, 0] == pytest.approx(
        (values[50:75].mean() - values[:40].mean()) / error, 1e-4
    )
    assert found.running[0, 0] == pytest.approx(found.single[0, 0])
    assert np.isnan(found.single[2, 0])
    assert not found.alarms[2]


@settings(max_examples=20)
@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_units_do_not_matter(scale, offset):
    values = np.random.default_rng(2).exponential(size=(90, 2))
    plain, other = chart(values), chart(values * scale + offset)
    np.testing.assert_allclose(other.distance, plain.distance, atol=1e-3)
    assert other.limit == pytest.approx(plain.limit, abs=1e-3)


def test_a_constant_never_alarms():
    assert not chart(np.full((90, 1), 0.1)).alarms.any()
