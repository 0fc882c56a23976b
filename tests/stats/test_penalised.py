"""The reference values are from glmnet 4.1-6, on the data that `sample` makes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.linear_model import enet_path
from sklearn.metrics import roc_auc_score

from kitsview.core.context import LocalContext
from kitsview.stats.penalised import Descent, PenalisedModel, deal_folds, tuned_path
from kitsview.stats.screening import screen
from kitsview.stats.stability import make_plan, stability_selection
from tests.benchmarks.selection import lasso_loop, picks, radiomics_like


def sample(binary):
    i, j = np.arange(1, 61)[:, None], np.arange(1, 6)
    x = j * (np.sin(i * i * j / 7) + 0.6 * np.cos(i * 1.3)) + j
    signal = x[:, 0] - 0.4 * x[:, 2] + np.sin(i * i * 0.77)[:, 0]
    return x, (signal > 0).astype(float) if binary else 10 * signal


@pytest.mark.parametrize(
    ("binary", "mixing", "expected"),
    [
        (False, 1, [2.18064, 7.47889, 0, -3.401144, 0, 0]),
        (False, 0.5, [0.664944, 7.794565, 0.270079, -3.662485, 0.117506, 0.153211]),
        (False, 0, [-1.06243, 7.953179, 0.670637, -3.915712, 0.268548, 0.296441]),
        (True, 1, [0.67711, 0.674797, 0, -0.430577, 0, 0.016171]),
        (True, 0.5, [0.438825, 0.744309, 0.031281, -0.45339, 0, 0.046936]),
        (True, 0, [0.237498, 0.757634, 0.102989, -0.471563, -0.008938, 0.073735]),
    ],
)
def test_coefficients_match_glmnet(binary, mixing, expected):
    model = PenalisedModel(*sample(binary), binary, mixing, tolerance=1e-10)
    intercepts, coefficients = model.path([0.06 if binary else 1.5])
    assert [intercepts[0], *coefficients[0]] == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("binary", "first", "chosen", "loss", "std_error"),
    [
        (False, 7.931686, 1.083824, 58.81946, 4.605871),
        (True, 0.2409584, 0.03701543, 0.9878454, 0.07147726),
    ],
)
def test_cross_validation_matches_glmnet(binary, first, chosen, loss, std_error):
    path = tuned_path(*sample(binary), binary, np.arange(60) % 5, LocalContext())
    assert path.penalties[[0, path.chosen]] == pytest.approx([first, chosen])
    assert path.loss[path.best] == pytest.approx(loss, rel=1e-3)
    assert path.std_error[path.best] == pytest.approx(std_error, rel=1e-2)


@pytest.mark.parametrize("mixing", [1, 0.3])
def test_a_wide_path_matches_scikit_learn(mixing):
    x, y = map(stats.zscore, radiomics_like(60, 200, binary=False))
    penalties, expected, _ = enet_path(x, y, l1_ratio=mixing, eps=0.05, tol=1e-12, max_iter=10**5)
    _, coefficients = PenalisedModel(x, y, False, mixing, tolerance=1e-10).path(penalties)
    assert coefficients == pytest.approx(expected.T, abs=1e-6)


@given(st.integers(0, 10_000), st.booleans(), st.integers(2, 40))
def test_a_group_lasso_meets_its_conditions_of_optimality(seed, binary, columns):
    rng = np.random.default_rng(seed)
    x = stats.zscore(rng.normal(size=(30, columns)) + rng.normal(size=(30, 1)))
    x[:, -1] = x[:, 0]
    y = x[:, 0] + rng.normal(size=30)
    y = (y > np.median(y)).astype(float) if binary else y
    groups = rng.integers(0, 6, columns)
    model = PenalisedModel(x, y, binary, groups=groups, tolerance=1e-9)
    penalties = model.descent.first_penalty * np.array([1, 0.99, 0.5, 0.05])
    intercepts, path = model.path(penalties)
    assert path.any(axis=1).tolist() == [False, True, True, True]
    for penalty, intercept, beta in zip(penalties, intercepts, path, strict=True):
        residual = y - (special.expit if binary else np.array)(intercept + x @ beta)
        assert residual.mean() == pytest.approx(0, abs=1e-7)
        for own in (groups == group for group in np.unique(groups)):
            slope, bar = residual @ x[:, own] / 30, penalty * np.sqrt(own.sum())
            if size := np.linalg.norm(beta[own]):
                assert slope == pytest.approx(bar * beta[own] / size, abs=1e-6)
            else:
                assert np.linalg.norm(slope) <= bar + 1e-6


def test_separated_classes_give_a_finite_path():
    x, _ = sample(binary=True)
    path = tuned_path(x, (x[:, 0] > 1).astype(float), True, np.arange(60) % 5, LocalContext())
    assert path.converged
    assert np.isfinite(path.loss).all()
    assert np.abs(path.coefficients[path.chosen] * path.scale).argmax() == 0


@given(st.integers(2, 10), st.lists(st.booleans(), min_size=10, max_size=80))
def test_folds_share_out_each_stratum(count, strata):
    strata = np.array(strata)
    folds = deal_folds(strata, count, np.random.default_rng(0))
    for own in (folds, folds[strata], folds[~strata]):
        assert np.ptp(np.bincount(own, minlength=count)) <= 1


def test_stability_matches_a_scikit_learn_loop_and_keeps_its_bound():
    x, y = radiomics_like(210, 200, binary=False)
    plan = make_plan(x, y, False, np.random.default_rng(0), pairs=5)
    found = stability_selection(x, y, False, plan, LocalContext())
    chosen = [picks(lasso_loop(x[h], y[h], plan.penalties), y[h], plan)[0] for h in plan.halves]
    assert found.frequency == pytest.approx(np.bincount(np.concatenate(chosen), minlength=200) / 10)
    assert np.flatnonzero(found.stable).tolist() == [0, 10, 20, 30, 40]
    assert found.error_bound == pytest.approx(np.mean([len(own) for own in chosen]) ** 2 / 100)
    assert found.error_bound <= 1
    assert sorted([*plan.halves[0], *plan.halves[1]]) == list(range(210))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("columns", [9, 200])
def test_noise_is_seldom_stable(binary, columns):
    alarms = 0
    for rng in map(np.random.default_rng, range(30)):
        x, y = stats.zscore(rng.normal(size=(120, columns))), rng.normal(size=120)
        data = x, (y > 0.5).astype(float) if binary else y, binary
        found = stability_selection(*data, make_plan(*data, rng, pairs=20), LocalContext())
        alarms += found.stable.any()
    assert alarms <= 4


def test_screening_matches_scipy_around_gaps():
    x, y = sample(binary=False)
    x[::7, 1] = np.nan
    found = screen(x, y, binary=False)
    rho, p = np.array([stats.spearmanr(own, y, nan_policy="omit") for own in x.T]).T
    assert found.effect == pytest.approx(rho)
    assert found.p == pytest.approx(p)
    order = np.argsort(p)
    steps = np.minimum.accumulate((p[order] * 5 / np.arange(1, 6))[::-1])[::-1]
    assert found.q[order] == pytest.approx(steps)


def test_screening_gives_the_auc_and_does_not_trust_one_patient():
    y = (np.arange(200) < 10).astype(float)
    x = np.column_stack([np.sin(np.arange(200)).round(1) + y, np.arange(200) == 0])
    found = screen(x, y, binary=True)
    assert found.effect == pytest.approx([roc_auc_score(y, own) for own in x.T])
    assert found.p[1] == pytest.approx(2 * 10 / 200)


@given(st.integers(0, 10_000), st.integers(2, 5), st.sampled_from([1, 0.1]), st.booleans())
def test_classes_meet_the_conditions_of_optimality_even_after_a_leap(seed, classes, mixing, wide):
    """On near-copies of heavy-tailed features, with separation and a class of one."""
    rng = np.random.default_rng(seed)
    x = stats.zscore(0.1 * rng.normal(size=(40, 90 if wide else 4)) + rng.lognormal(size=(40, 1)))
    labels = np.r_[0, 1 + np.arange(39) * (classes - 1) // 39]
    y = np.eye(classes)[labels[x[:, 0].argsort().argsort()]].T[classes == 2 :]
    descent = Descent(x.T, y, True, mixing, tolerance=1e-5)
    penalties = descent.first_penalty * np.array([0.9, 1e-3, 0.1])
    for penalty, beta in zip(penalties, descent.path(penalties), strict=True):
        scores, beta = beta[:, :-1] @ x.T + beta[:, -1:], beta[:, :-1]
        residual = y - (special.expit(scores) if classes == 2 else special.softmax(scores, axis=0))
        slope, bar = residual @ x / 40 - penalty * (1 - mixing) * beta, penalty * mixing
        off = np.where(beta, np.abs(slope - bar * np.sign(beta)), np.abs(slope) - bar)
        assert max(off.max(), np.abs(residual.mean(axis=1)).max()) < 1e-5
    assert descent.converged
