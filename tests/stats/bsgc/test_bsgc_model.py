import numpy as np
import pytest
from scipy import stats
from scipy.special import logit, logsumexp
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import kitsview
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError
from kitsview.stats.bsgc.model import Field, Query, probabilities, triangle_adjacency
from kitsview.stats.bsgc.pairs import PixelPairs, root_rates
from kitsview.stats.bsgc.simulation import simulated_matrices
from kitsview.stats.bsgc.validation import (
    Matrices,
    Splits,
    no_covariates,
    predict_bsgc,
    predict_recalibrated,
    predict_rival,
)
from kitsview.stats.learning.contract import Target
from kitsview.stats.threads import one_blas_thread
from tests.stats.bsgc import gibbs
from tests.stats.bsgc.lesions import lesions

CLASSES = np.arange(30) % 2
EVEN = np.array([0.5, 0.5])


@pytest.fixture(scope="module")
def regions():
    return lesions(CLASSES, np.random.default_rng(0))


@pytest.mark.parametrize("q", [0.01, None])
def test_it_matches_a_gibbs_sampler_within_monte_carlo_error(q):
    rng, classes = np.random.default_rng(1), np.arange(48) % 2
    y = kitsview.GLCM(levels=4).fit_transform(lesions(classes, rng))
    offsets = [q] if q else gibbs.OFFSETS
    with one_blas_thread():
        sampled, errors = gibbs.log_odds(y[8:], classes[8:], y[:8], 4, offsets, 6000, rng)
    exact = logit(kitsview.BSGC(q).fit(y[8:], classes[8:]).predict_proba(y[:8])[:, 1])
    assert np.ptp(exact) > 3
    assert errors.max() < 0.2
    assert np.abs((exact - sampled) / errors).max() < 4


@pytest.mark.parametrize("covariates", [0, 2])
def test_the_density_is_that_of_the_whole_normal_model_summed_over_a_grid(covariates):
    rng = np.random.default_rng(2)
    y, x, q = rng.normal(0.3, 0.2, (6, 3)), rng.normal(size=(6, covariates)), 0.5
    field = Field(triangle_adjacency(3), q)
    ((found,),) = field.log_densities([Query([field.fit(y[:5], x[:5])], y[5:], x[5:])])[0]

    noise, smooth = np.exp(np.meshgrid(*[np.arange(-4, 11, 0.3)] * 2)).reshape(2, -1)
    priors = stats.gamma.logpdf(noise, 0.001, scale=1000) + np.log(noise * smooth)
    priors += stats.gamma.logpdf(smooth, 0.1, scale=10)
    own = np.linalg.inv(gibbs.laplacian(2) + q * np.eye(3)) / smooth[:, None, None]
    own += np.eye(3) / noise[:, None, None]

    def evidence(n):
        covariance = np.kron((np.eye(n) + x[:n] @ x[:n].T / 10)[None], own)
        covariance += 1000 * np.kron(np.ones((n, n)), np.eye(3))
        squares = np.linalg.solve(covariance, y[:n].ravel()) @ y[:n].ravel()
        return logsumexp(priors - (np.linalg.slogdet(2 * np.pi * covariance)[1] + squares) / 2)

    assert found == pytest.approx(evidence(6) - evidence(5), abs=1e-4)


@pytest.mark.parametrize("rows", [400, 20_000])
def test_it_recovers_the_parameters_of_its_own_model(rows):
    rng, precision = np.random.default_rng(3), 30 * (gibbs.laplacian(8) + 0.1 * np.eye(36))
    y = rng.multivariate_normal(np.arange(36.0), np.linalg.inv(precision) + np.eye(36) / 100, rows)
    field = Field(triangle_adjacency(36))
    found = field.posterior(fit := field.fit(y, np.empty((rows, 0))))
    estimates = found.noise_precision, found.field_precision, found.q
    assert estimates == pytest.approx((100, 30, 0.1), rel=2 / rows**0.5)
    assert field.mean_surface(fit)[1] == pytest.approx(y.std(axis=0) / rows**0.5, rel=0.15)


def test_leave_one_out_equals_refitting_the_grey_levels_and_the_model_each_time(regions):
    splits = Splits.of(np.arange(30)[None])
    matrices = Matrices.of([PixelPairs.of(own) for own in regions], splits)
    assert len(matrices.counts) > 5
    field, target = Field(triangle_adjacency(36)), Target("classes", CLASSES, 2)
    pipeline = make_pipeline(kitsview.GLCM(), kitsview.BSGC(priors=EVEN))
    refitted = cross_val_predict(
        pipeline, regions, CLASSES, cv=LeaveOneOut(), method="predict_proba"
    )
    assert predict_bsgc(field, matrices, target, splits, EVEN)[0] == pytest.approx(refitted)


def test_a_held_out_patients_class_has_no_say_in_their_prediction(regions):
    splits = Splits(np.arange(30)[None] > 0, np.arange(30)[None] == 0)
    matrices = Matrices.of([PixelPairs.of(own) for own in regions], splits)
    field, context, dealt = Field(triangle_adjacency(36)), LocalContext(), np.arange(30) % 5

    def predictions(first):
        given = matrices, Target("classes", np.r_[first, CLASSES[1:]], 2), splits, EVEN
        return [
            predict_bsgc(field, *given),
            predict_recalibrated(field, *given, no_covariates, "platt", dealt, context),
            predict_rival("logistic", *given, 0, context),
        ]

    np.testing.assert_array_equal(predictions(0), predictions(1))


def test_a_rival_that_can_learn_nothing_ranks_nobody_below_chance():
    classes, priors = 1 * (np.arange(12) < 9), np.array([0.25, 0.75])
    matrices = Matrices(np.ones((1, 12, 8, 8)), np.zeros(12, int))
    given = matrices, Target("classes", classes, 2), Splits.of(np.arange(12)[None]), priors
    assert predict_rival("logistic", *given, 0, LocalContext())[0, :, 1] == pytest.approx(0.75)


def test_near_certain_patients_keep_their_order():
    odds = np.array([-900, -50, -3, 0, 3, 19, 50, 900.0])
    found = probabilities(np.column_stack([0 * odds, odds]), EVEN)[:, 1]
    assert (np.diff(found) > 0).all()
    assert found == pytest.approx(stats.logistic.cdf(odds), abs=3e-9)


@pytest.mark.filterwarnings("ignore:.*last row of the triangle", "ignore:Skipping check")
def test_it_passes_scikit_learns_checks():
    outcomes = check_estimator(kitsview.BSGC(), on_fail=None)
    assert len(outcomes) > 40
    assert not {
        own["check_name"]: own["exception"] for own in outcomes if own["status"] == "failed"
    }


def test_whole_matrices_and_their_root_rates_score_alike_in_cross_validation():
    rng = np.random.default_rng(4)
    counts = np.concatenate([simulated_matrices(15, shift, 5, 20, rng) for shift in (0, 4)])
    names, folds = np.repeat(["benign", "malignant"], 15), StratifiedKFold(3)
    for x in (counts, root_rates(counts)):
        assert cross_val_score(kitsview.BSGC(), x, names, cv=folds).min() == 1


def test_a_covariate_that_hides_the_class_is_taken_out():
    rng, classes = np.random.default_rng(5), np.arange(400) % 2
    thickness, pattern = rng.uniform(1, 5, (400, 1)), rng.normal(size=10) / 30
    y = (classes[:, None] + thickness) * pattern + rng.normal(0, 0.02, (400, 10))
    plain = cross_val_score(kitsview.BSGC(), y, classes, cv=2).mean()
    adjusted = cross_val_score(kitsview.BSGC(covariates=1), np.c_[y, thickness], classes, cv=2)
    assert plain < 0.7 < 0.9 < adjusted.mean()


def test_bad_input_to_the_estimators_names_its_cause():
    x, classes = np.random.default_rng(6).random((6, 6)), [0, 0, 0, 1, 1, 1]
    with pytest.raises(InputError, match="Class 1 has 1 sample, row 5"):
        kitsview.BSGC().fit(x, [0, 0, 0, 0, 0, 1])
    for option in ({"q": 0}, {"priors": [1]}, {"covariates": 6}, {"adjacency": np.eye(2)}):
        with pytest.raises(InputError, match=next(iter(option))):
            kitsview.BSGC(**option).fit(x, classes)
    with pytest.warns(UserWarning, match="4 columns"):
        kitsview.BSGC().fit(x[:, :4], classes)
    with pytest.raises(InputError, match="Region 1 has no two"):
        kitsview.GLCM().fit([x, [[1, np.nan]]])
