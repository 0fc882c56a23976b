"""Values from R are of R 4's kmeans and hclust, and of the packages cluster and mclust."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn import cluster, datasets, metrics

from kitsview.core.context import LocalContext
from kitsview.stats.clustering import association, geometry, resampling
from kitsview.stats.clustering.kmeans import Cloud
from kitsview.stats.clustering.methods import Hierarchy, KMeans
from kitsview.stats.clustering.mixture import fit_mixture
from kitsview.stats.clustering.valleys import spread_ties

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
random = np.random.default_rng
tables = arrays(
    float, st.tuples(st.integers(6, 25), st.integers(1, 30)), elements=st.integers(-9, 9)
)


def within(values, labels):
    return sum(values[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels))


@pytest.mark.parametrize("cloud", [Cloud(IRIS, False), Cloud(IRIS @ IRIS.T, True)])
def test_kmeans_reaches_the_optima_of_r(cloud):
    expected = [681.3706, 152.34795176, 78.85144143, 57.22847321, 46.44618205, 39.03998725]
    assert [cloud.kmeans(k, 50, random(0))[1] for k in range(1, 7)] == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(600, 4), (80, 300)])
def test_kmeans_is_as_tight_as_scikit_learn(shape):
    values = random(0).normal(size=shape)
    peer = cluster.KMeans(4, n_init=10, random_state=0).fit(values)
    assert Cloud.of(values).kmeans(4, 10, random(0))[1] <= peer.inertia_ * 1.001


@given(tables, st.integers(2, 4), st.booleans())
def test_no_single_move_improves_a_kmeans_partition(values, k, is_gram):
    labels, total = Cloud(values @ values.T if is_gram else values, is_gram).kmeans(k, 1, random(0))
    assert total == pytest.approx(within(values, labels), abs=1e-6)
    for row in range(3):
        for other in range(k):
            moved = np.where(np.arange(len(labels)) == row, other, labels)
            assert within(values, moved) >= total - 1e-6


@given(tables)
def test_principal_scores_keep_every_distance(values):
    values[0, 0] = 10
    assert pdist(geometry.principal_scores(values)) == pytest.approx(pdist(values), abs=1e-5)


@given(arrays(int, st.integers(1, 30), elements=st.integers(0, 6)))
def test_numbers_follow_size_whatever_they_were(labels):
    ordered = geometry.by_size(labels)
    assert (np.diff(np.bincount(ordered)) <= 0).all()
    assert (ordered == geometry.by_size(9 - labels)).all()
    assert metrics.rand_score(labels, ordered) == 1


@pytest.mark.parametrize(
    ("linkage", "sizes", "silhouette"),
    [
        ("ward", [71, 49, 30], 0.446689041),
        ("average", [97, 50, 3], 0.480266933),
        ("complete", [77, 49, 24], 0.4496184836),
        ("single", [100, 49, 1], 0.5046456108),
    ],
)
def test_trees_and_silhouettes_match_r_and_scikit_learn(linkage, sizes, silhouette):
    values = stats.zscore(IRIS)
    distances = geometry.distance_matrix(values)
    (labels,) = Hierarchy(distances, linkage).partitions(np.arange(150), [3], random(0))
    assert np.bincount(geometry.by_size(labels)).tolist() == sizes
    widths = geometry.silhouettes(distances, labels)
    assert widths.mean() == pytest.approx(silhouette)
    assert widths == pytest.approx(metrics.silhouette_samples(values, labels), abs=1e-6)


def test_a_tree_of_tied_heights_is_still_cut_into_k():
    distances = geometry.distance_matrix(np.arange(12.0)[:, None])
    partitions = Hierarchy(distances, "single").partitions(np.arange(12), [2, 5], random(0))
    assert [len(set(labels)) for labels in partitions] == [2, 5]


@pytest.mark.parametrize(
    ("shape", "log_likelihood", "bic"),
    [
        ("spherical", -384.3140951, 853.8089901),
        ("diagonal", -306.8604605, 743.9974387),
        ("shared", -256.3540431, 632.9633333),
        ("full", -180.1854771, 580.8389072),
    ],
)
def test_mixtures_match_mclust(shape, log_likelihood, bic):
    fit = fit_mixture(IRIS, SPECIES, shape, tolerance=1e-10)
    assert (fit.log_likelihood, fit.bic) == pytest.approx((log_likelihood, bic), abs=1e-3)


def test_the_gap_matches_clusgap():
    scores = geometry.principal_scores(IRIS)
    found = resampling.gap_statistic(scores, 5, 10, 300, random(0), LocalContext())
    assert found.gap == pytest.approx([0.0776, 0.5910, 0.8742, 1.0032, 1.0463], abs=0.012)
    assert found.error == pytest.approx([0.0628, 0.0474, 0.0440, 0.0443, 0.0427], rel=0.15)
    assert resampling.Gap(np.array([0.1, 0.6, 0.62, 0.9]), np.full(4, 0.04)).choice == 2


def test_consensus_counts_only_the_subsamples_that_hold_both_rows():
    consensus = resampling.consensus_matrix(np.array([[0, 0, 1], [1, 0, -1], [-1, 1, 0]]))
    assert consensus.tolist() == [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
    assert resampling.ambiguous_share(consensus) == pytest.approx(1 / 3)


def test_each_round_of_subsamples_leaves_each_row_out_once():
    labels = resampling.subsample_labels(KMeans(IRIS, 1), 150, [2], 3, random(0), LocalContext())
    assert ((labels.reshape(3, 5, 150) < 0).sum(axis=1) == 1).all()


def test_a_real_cluster_is_stable_and_the_halves_of_a_ball_are_not():
    values = random(0).normal(size=(240, 8))
    values[:60, 0] += 30
    method = KMeans(values, 10)
    labels = geometry.by_size(method.partitions(np.arange(240), [3], random(0))[0])
    stability = resampling.bootstrap_jaccard(method, labels, 30, random(0), LocalContext())
    assert stability[labels[0]] > 0.99
    assert np.delete(stability, labels[0]).max() < 0.75


def test_associations_match_scipy():
    width = IRIS[:, 1]
    _, test = association.with_numbers(SPECIES, width)
    peer = stats.kruskal(*(width[c == SPECIES] for c in range(3)))
    assert (test.statistic, test.p) == pytest.approx(tuple(peer))
    table = stats.contingency.crosstab(SPECIES, width.round()).count
    strength, test = association.with_categories(SPECIES, width.round())
    assert strength == pytest.approx(stats.contingency.association(table))
    assert test.p == pytest.approx(stats.chi2_contingency(table).pvalue)


@given(tables)
def test_spreading_ties_keeps_the_order_of_unequal_values(values):
    for before, after in zip(values.T, spread_ties(values, random(0)).T, strict=True):
        assert (np.diff(before[np.argsort(after)]) >= 0).all()
