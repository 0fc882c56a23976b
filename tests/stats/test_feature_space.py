import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.cluster import hierarchy
from sklearn.decomposition import PCA

from kitsview.core.context import LocalContext
from kitsview.stats import copula, similarity
from kitsview.stats.components import principal_components
from kitsview.stats.dendrogram import dendrogram

seeds = st.integers(0, 10_000)


def related(seed, rows, columns):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))


@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
@given(seed=seeds, rows=st.sampled_from([17, 40, 900]), gaps=st.booleans())
def test_matrices_match_pandas_with_ties_and_gaps(method, seed, rows, gaps):
    x = related(seed, rows, 3).round(1)
    x[(np.random.default_rng(seed).random(x.shape) < 0.15) & gaps] = np.nan
    expected = pd.DataFrame(x).corr(method, min_periods=3).to_numpy()
    assert similarity.correlation_matrix(x, method) == pytest.approx(expected, nan_ok=True)


def test_inflation_is_that_of_a_regression_on_the_others():
    x = stats.zscore(related(0, 50, 4))
    unexplained = [np.linalg.lstsq(np.delete(x, j, 1), x[:, j])[1][0] / 50 for j in range(4)]
    found = similarity.inflation(x)
    assert found.vif == pytest.approx(1 / np.array(unexplained))
    assert found.condition_number == pytest.approx(np.linalg.cond(x))
    summed = similarity.inflation(stats.zscore(np.column_stack([x, x[:, 0] + x[:, 1]])))
    assert summed.vif == pytest.approx([np.inf, np.inf, *found.vif[2:], np.inf])
    assert np.isnan(similarity.inflation(x[:4]).vif).all()


@given(seeds, st.floats(0.2, 0.7))
def test_every_pair_in_a_redundancy_group_is_alike(seed, least):
    r = np.corrcoef(related(seed, 20, 12).T * np.resize([1, -1], 12)[:, None])
    groups = similarity.redundancy_groups(similarity.feature_tree(r), least)
    assert np.abs(r)[groups == groups[:, None]].min() >= least
    assert (groups.max() < 12) == (np.abs(np.triu(r, 1)).max() >= least)


def test_gower_distances_match_daisy_in_r():
    x = np.array([[1, 0, 0.5], [4, 2, 0.1], [np.nan, 1, 0.3], [9, 2, np.nan]])
    found = similarity.gower(x, np.array([False, True, False]), LocalContext())
    assert found == pytest.approx([0.7916666667, 0.75, 1, 0.75, 0.3125, 1])


@given(seeds, st.integers(2, 30))
def test_a_dendrogram_has_the_links_that_scipy_draws(seed, rows):
    linkage = hierarchy.linkage(related(seed, rows, 2), "average")
    ours, peer = dendrogram(linkage), hierarchy.dendrogram(linkage, no_plot=True)
    order = np.argsort([link[1] for link in peer["dcoord"]])
    assert ours.order.tolist() == peer["leaves"]
    assert ours.positions.reshape(-1, 5)[:, :4] * 10 + 5 == pytest.approx(
        np.array(peer["icoord"])[order]
    )
    assert ours.heights.reshape(-1, 5)[:, :4] == pytest.approx(np.array(peer["dcoord"])[order])


@given(seeds, st.integers(5, 30), st.integers(3, 30))
def test_components_match_scikit_learn_tall_or_wide(seed, rows, columns):
    x = stats.zscore(related(seed, rows, columns), ddof=1)
    ours, peer = principal_components(x, 3), PCA(3, svd_solver="full").fit(x)
    assert ours.variances == pytest.approx(peer.explained_variance_)
    assert ours.loadings == pytest.approx(peer.components_.T, abs=1e-7)


@pytest.mark.parametrize("rho", [-0.6, 0, 0.9])
def test_the_gaussian_copula_matches_the_bivariate_normal(rho):
    normal, z = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]), stats.norm.ppf([0.2, 0.7])
    expected = normal.pdf(z) / stats.norm.pdf(z).prod()
    assert copula.gaussian_density(0.2, 0.7, rho) == pytest.approx(expected)
    corner = normal.cdf(stats.norm.ppf([0.1, 0.1]))
    assert copula.gaussian_tail(0.1, rho) == pytest.approx(corner / 0.1, abs=1e-4)


def test_the_tails_of_a_clayton_copula_differ_as_they_should():
    rng = np.random.default_rng(0)
    frailty = rng.gamma(0.5, size=20_000)
    u, v = (copula.uniform_ranks(-rng.exponential(size=20_000) / frailty) for _ in range(2))
    lower, upper = copula.lower_tail(u, v, 0.02), copula.lower_tail(1 - u, 1 - v, 0.02)
    assert lower.lower < 2**-0.5 < lower.upper
    assert upper.upper < 0.15
    wilson = stats.binomtest(lower.both, lower.patients).proportion_ci(method="wilson")
    assert (lower.lower, lower.upper) == pytest.approx(tuple(wilson))
