"""Shuffled outcomes, and near copies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from kitsview.core.context import LocalContext
from kitsview.stats.evaluation.skill import skill_metric
from kitsview.stats.learning import shuffling
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners.linear import LOGISTIC
from kitsview.stats.learning.pipeline import Recipe
from kitsview.stats.learning.preparation import Layout
from kitsview.stats.learning.twins import joined, twins

SEEDS = st.integers(0, 2**31)


def problem(seed, rows=60, **recipe):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.lognormal(size=(rows, 2)), random.integers(2, size=rows)])
    x[::9, 0] = np.nan
    target = Target("classes", random.permutation(rows) % 4 // 3, 2)
    folds = deal_folds(target, np.arange(rows), 4, random)
    own = Recipe(LOGISTIC, (Layout(np.arange(2), np.array([2])),), **recipe)
    orders = shuffling.shuffled_orders(target, np.arange(rows), folds[:, None], 19, seed)
    return shuffling.refitting(x, target, np.arange(rows), folds, [own], 0), target, folds, orders


@given(SEEDS, st.booleans())
def test_whole_patients_swap_outcomes_within_their_group(seed, varies):
    random = np.random.default_rng(seed)
    patients = random.permutation(np.repeat(np.arange(20), random.integers(1, 4, 20)))
    groups = random.integers(3, size=(20, 1))[patients]
    target = Target("number", np.arange(len(patients)) if varies else patients)
    for order in shuffling.shuffled_orders(target, patients, groups, 5, seed):
        assert (groups[order] == groups).all()
        pairs = set(zip(patients, patients[order], strict=True))
        assert len(pairs) == len({donor for _, donor in pairs}) == 20
        assert not varies or sorted(order) == list(range(len(patients)))


def test_every_order_is_as_likely():
    target, same = Target("number", np.arange(3)), np.zeros((3, 1), int)
    orders = shuffling.shuffled_orders(target, np.arange(3), same, 6000, 0)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    np.testing.assert_allclose(counts, [1000] * 6, atol=100)


@given(SEEDS)
def test_logistic_fits_at_once_match_scikit_learn_even_when_separated(seed):
    random = np.random.default_rng(seed)
    x = random.standard_t(2, size=(50, 3))
    y = np.array([x[:, 0] > np.median(x[:, 0]), np.arange(50) < 2, np.arange(50) % 2], float)
    found = shuffling.ridge_logistics(np.insert(x, 0, 1, axis=1), y, 1.0)
    for beta, own in zip(found, y, strict=True):
        peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(x, own)
        np.testing.assert_allclose(beta, [*peer.intercept_, *peer.coef_[0]], atol=1e-4)


def test_all_at_once_is_the_whole_pipeline_fitted_to_each_shuffle():
    quick, _, _, orders = problem(0, only_to_tune=True)
    slow = problem(0)[0]
    assert (quick.at_once, slow.at_once) == (True, False)
    np.testing.assert_allclose(quick.predict(orders), slow.predict(orders), atol=1e-4)
    assert not problem(0, only_to_tune=True, keep=1)[0].at_once


def test_without_signal_the_p_value_is_uniform():
    found = []
    for seed in range(200):
        shuffler, target, folds, orders = problem(seed, only_to_tune=True)
        like = HeldOut(target, np.arange(60), None, folds[None], None, None)
        score = skill_metric(target).value
        found.append(shuffling.shuffled_scores(shuffler, like, orders, score, LocalContext()).p)
    assert np.mean(np.array(found) <= 0.05) <= 0.09
    assert np.mean(found) == pytest.approx(0.525, abs=0.06)


@pytest.mark.parametrize(("columns", "shared"), [(1, 0), (3, 0), (8, 2), (40, 2), (20, 30)])
def test_strangers_are_seldom_taken_for_twins(columns, shared):
    alarms = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        x = random.normal(size=(150, columns)) + shared * random.normal(size=(150, 1))
        found = twins(np.exp(x / x.std()).round(2), 0.005, seed)
        alarms += found is not None and len(found) > 0
    assert alarms <= 1


def test_one_copy_among_strangers_is_found_and_chains_are_joined():
    x = np.random.default_rng(0).normal(size=(2500, 10))
    x[2400] = x[17] + 0.01
    assert twins(x, 0.005, 0).tolist() == [[17, 2400]]
    assert joined(np.array([0, 1, 2, 3, 3]), np.array([[0, 2], [2, 4]])).tolist() == [0, 1, 0, 0, 0]
