from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kitsview.stats.batch_link import batch_link
from kitsview.stats.evaluation.gaps import Score, Side, importance_weights, measures_for
from kitsview.stats.evaluation.resampling import only_rows, resamples
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def side(count, seed, kind="classes"):
    random, rows = np.random.default_rng(seed), np.arange(count)
    risk = random.beta(2, 5, count)
    target, predictions = Target(kind, risk + random.normal(0, 0.2, count)), risk[None, :, None]
    if kind == "classes":
        target = Target(kind, (random.random(count) < risk).astype(int), 2)
        predictions = np.c_[1 - risk, risk][None]
    nothing = np.empty((1, count, 0))
    held_out = HeldOut(target, rows, predictions, 0 * rows[None], nothing, nothing, False)
    return Side(held_out, resamples(rows, seed, 200))


def test_a_gap_of_shares_has_newcombes_interval():
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    first, second = (
        Score(np.array([k / n, *proportion_confint(k, n, method="wilson")]), n)
        for k, n in ((56, 70), (48, 80))
    )
    expected = confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    assert first.less(second).bounds == pytest.approx([0.2, *expected])


@pytest.mark.parametrize("kind", ["classes", "number"])
def test_whole_weights_score_as_repeated_rows_do(kind):
    own, counts = side(120, 0, kind), np.random.default_rng(1).integers(1, 4, 120)
    rows = np.repeat(np.arange(120), counts)
    repeated = Side(only_rows(own.held_out, rows), own.resamples[rows])
    for measure in measures_for(own.held_out.target, []).values():
        weighted = measure.score(replace(own, importance=counts * 1.0))
        assert weighted.bounds[0] == pytest.approx(measure.score(repeated).bounds[0])


def test_gaps_between_a_small_and_a_large_group_cover_zero():
    covered = {key: [] for key in ("auc", "excess", "calibration_slope")}
    for seed in range(150):
        small, large = side(60, 2 * seed), side(200, 2 * seed + 1)
        measures = measures_for(small.held_out.target, [])
        for key, found in covered.items():
            found.append(measures[key].score(small).less(measures[key].score(large)).p() > 0.05)
    assert all(0.91 <= np.mean(found) <= 0.995 for found in covered.values())


@settings(max_examples=30)
@given(st.lists(st.floats(0, 1), min_size=2, max_size=30))
def test_importance_weights_are_finite_average_one_and_keep_the_order(chances):
    weights = importance_weights(np.sort(chances))
    assert weights.mean() == pytest.approx(1)
    assert (np.diff(weights) >= 0).all()


def test_the_link_of_batches_with_an_outcome_is_tested_as_scipy_does():
    random, batch, rows = np.random.default_rng(0), np.repeat([0.0, 1, 2], 30), np.arange(90)
    values = np.round(random.normal(batch / 3), 1)
    expected = stats.kruskal(*values.reshape(3, 30)).pvalue
    assert batch_link(batch, Target("number", values), rows).p == pytest.approx(expected)
    classes = (values > 0).astype(int)
    expected = stats.chi2_contingency(stats.contingency.crosstab(batch, classes).count).pvalue
    assert batch_link(batch, Target("classes", classes, 2), rows).p == pytest.approx(expected)
    assert batch_link(batch, Target("classes", (batch > 1) * 1, 2), rows).share > 0.9
