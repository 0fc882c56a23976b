import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError
from kitsview.stats.evaluation import conformal
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.curves import learning_steps
from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.held_out import MARGIN_LEVELS
from kitsview.stats.learning.learners import find_learner, trees
from kitsview.stats.learning.pipeline import Recipe, fit_pipeline
from kitsview.stats.learning.preparation import Layout, prepare
from kitsview.stats.learning.recalibration import fit_recalibration
from kitsview.stats.learning.scoring import youden_cut
from kitsview.stats.learning.selection import select_terms
from kitsview.stats.learning.validation import (
    Pipelines,
    best_of,
    cross_validate,
    fit_each,
    repeated_folds,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NONE = np.array([], int)


def classes(y):
    return Target("classes", np.asarray(y, int), int(max(y)) + 1)


def recipe(columns, name="logistic", kind="classes", **options):
    return Recipe(find_learner(name, kind), (Layout(np.arange(columns), NONE),), **options)


def validated(x, target, *recipes, folds=None):
    patients = np.arange(len(x))
    folds = repeated_folds(target, patients, 5, 1, 0) if folds is None else folds
    jobs = [(x, own) for own in recipes]
    return cross_validate(jobs, target, patients, folds, 0, LocalContext()), folds


@given(st.lists(st.tuples(st.integers(0, 15), st.booleans()), min_size=2), st.integers(2, 6))
def test_a_patient_is_in_one_fold_and_no_fold_is_empty(rows, count):
    patients, y = np.array(rows, int).T
    folds = deal_folds(classes(y), patients, count, np.random.default_rng(0))
    assert all(len(set(folds[patients == own])) == 1 for own in patients)
    assert np.bincount(folds).all()
    assert folds.max() < count


def test_folds_share_out_a_rare_class():
    y = np.arange(210) < 18
    folds = deal_folds(classes(y), np.arange(210), 5, np.random.default_rng(0))
    assert sorted(np.bincount(folds[y])) == [3, 3, 4, 4, 4]
    assert set(np.bincount(folds)) == {42}


CELLS = st.sampled_from([np.nan, 0.0, 1.0, 2.0])
NUMBERS = st.sampled_from([np.nan, -3.0, 0.0, 1e-9, 0.1, 0.3, 7.0, 1e12])


@given(arrays(float, (14, 3), elements=NUMBERS), arrays(float, (14, 2), elements=CELLS))
def test_any_rows_give_finite_terms_and_training_rows_standardised_ones(numbers, categories):
    x = np.hstack([numbers, categories])
    layout = Layout(np.arange(3), np.array([3]), batch=4, harmonised=np.arange(2))
    preparation, terms = prepare(x[:10], Target("number", np.arange(10.0)), layout)
    assert np.isfinite(preparation.terms(x)).all()
    np.testing.assert_allclose(preparation.terms(x[:10]), terms, atol=1e-9)
    np.testing.assert_allclose(terms.mean(axis=0), 0, atol=1e-6)


def test_a_pipeline_is_scikit_learns():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4))
    y = x[:, 0] + random.logistic(size=300) > 0
    x[:, :2][random.random((300, 2)) < 0.2] = np.nan
    ours = fit_pipeline(x[:200], classes(y[:200]), np.arange(200), recipe(4), 0)
    steps = SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
    peer = make_pipeline(*steps, LogisticRegression(tol=1e-10)).fit(x[:200], y[:200])
    np.testing.assert_allclose(ours.predict(x[200:]), peer.predict_proba(x[200:]), atol=1e-5)


def test_columns_that_are_missing_together_share_one_flag():
    x = np.random.default_rng(0).normal(size=(30, 50))
    x[:5] = np.nan
    assert prepare(x, classes(np.arange(30) % 2), Layout(np.arange(50), NONE))[1].shape[1] == 51


def test_a_skewed_column_is_logged_unless_that_bends_its_line_with_the_outcome():
    x = np.random.default_rng(0).lognormal(size=(200, 1))
    layout = Layout(np.arange(1), NONE)
    assert not len(prepare(x, Target("number", 2 * x[:, 0]), layout)[0].logged)
    preparation, terms = prepare(x, Target("number", np.log(x[:, 0])), layout)
    assert np.corrcoef(terms[:, 0], np.log(x[:, 0]))[0, 1] == pytest.approx(1)
    assert np.isfinite(preparation.terms(np.array([[0.0], [-1.0]]))).all()


def test_held_out_rows_never_touch_their_folds_fit():
    random = np.random.default_rng(0)
    x = np.column_stack([random.lognormal(size=(80, 12)), random.integers(3, size=(80, 2))])
    x[:, :13][random.random((80, 13)) < 0.1] = np.nan
    layout = Layout(np.arange(12), np.array([12]), batch=13, harmonised=np.arange(6))
    every_step = replace(
        recipe(0, keep=8, select_by="mrmr", calibration="platt"), layouts=(layout,)
    )
    y = np.arange(80) % 2
    (before,), folds = validated(x, classes(y), every_step)
    held = folds[0] == 2
    x[held], y[held] = random.integers(5, size=(held.sum(), 14)), 1 - y[held]
    (after,), _ = validated(x, classes(y), every_step, folds=folds)
    same = [pickle.dumps(a) == pickle.dumps(b) for a, b in zip(before, after, strict=True)]
    assert same == [False, False, False, True, False, False]


def test_on_noise_selection_among_2000_features_scores_one_half():
    honest, leaky = [], []
    for seed in range(8):
        x, y = np.random.default_rng(seed).normal(size=(100, 2000)), np.arange(100) % 2
        picked_first = x[:, np.argsort(-f_classif(x, y)[0])[:10]]
        for scores, own in ((honest, x), (leaky, picked_first)):
            (fit,), folds = validated(own, classes(y), recipe(own.shape[1], keep=10, inner_folds=2))
            scores.append(roc_auc_score(y, fit.predictions(own, folds)[0, :, 1]))
    assert np.mean(honest) == pytest.approx(0.5, abs=0.06)
    assert np.mean(leaky) > 0.8


def test_a_column_that_is_constant_in_one_fold_or_in_all_loses_no_fold():
    y = np.arange(20) % 2
    for x in (np.column_stack([np.arange(20) == 0, np.arange(20) % 3.0]), np.ones((20, 2))):
        (fit,), folds = validated(x, classes(y), recipe(2))
        assert np.isfinite(fit.predictions(x, folds)).all()


def test_selection_ranks_as_the_f_test_does_and_mrmr_skips_a_copy():
    random, y = np.random.default_rng(0), np.arange(90) % 3
    terms = StandardScaler().fit_transform(random.normal(size=(90, 30)) + np.eye(3, 30)[y])
    best = np.argsort(-f_classif(terms, y)[0])
    assert list(select_terms(terms, classes(y), 5, "univariate")) == sorted(best[:5])
    terms[:, -1] = terms[:, best[0]]
    assert {best[0], 29} <= set(select_terms(terms, classes(y), 3, "univariate"))
    assert not {best[0], 29} <= set(select_terms(terms, classes(y), 3, "mrmr"))


@given(arrays(float, 20, elements=st.sampled_from([0.1, 0.2, 0.5, 0.6, 0.9])))
def test_the_threshold_has_the_highest_youden_index(scores):
    y = np.arange(20) % 3 == 0
    called = scores >= youden_cut(np.column_stack([1 - scores, scores]), classes(y))[0]
    false, true, _ = roc_curve(y, scores, drop_intermediate=False)
    if (best := (true - false).max()) > 1e-9:
        assert called[y].mean() - called[~y].mean() == pytest.approx(best)


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_recalibration_undoes_overconfidence_and_never_reverses_a_ranking(method):
    random = np.random.default_rng(0)
    log_odds = np.sort(random.normal(size=5000))
    true, stated = 1 / (1 + np.exp(-log_odds)), 1 / (1 + np.exp(-3 * log_odds - 1))
    y, predictions = random.random(5000) < true, np.column_stack([1 - stated, stated])
    mapped = fit_recalibration(predictions, y, method).apply(predictions)[:, 1]
    assert np.abs(mapped - true).mean() < 0.02
    backwards = fit_recalibration(predictions, ~y, method).apply(predictions)[:, 1]
    assert (np.diff(backwards) >= 0).all()


def test_a_learner_that_gives_only_scores_is_recalibrated():
    x, y = np.random.default_rng(0).normal(size=(60, 2)), classes(np.arange(60) % 3)
    scores_only = replace(find_learner("logistic", "classes"), calibrated=False)
    fit = fit_pipeline(x, y, np.arange(60), replace(recipe(2), learner=scores_only), 0)
    assert len(fit.recalibration.maps) == 3
    np.testing.assert_allclose(fit.predict(x).sum(axis=1), 1)


def test_conformal_margins_cover_new_rows():
    random, covered = np.random.default_rng(0), []
    for seed in range(30):
        x = random.normal(size=(1060, 3))
        y = x[:, 0] + random.standard_t(4, 1060)
        own = recipe(3, "linear", "number")
        fit = fit_pipeline(x[:60], Target("number", y[:60]), np.arange(60), own, seed)
        margin = fit.margins[MARGIN_LEVELS == 0.9]
        covered.append((np.abs(fit.predict(x[60:])[:, 0] - y[60:]) <= margin).mean())
    assert 0.89 < np.mean(covered) < 0.93


def test_conformal_sets_cover_the_rare_class_too():
    random, covered = np.random.default_rng(0), []
    for seed in range(30):
        y = (np.arange(2200) % 10 > 0).astype(int)
        x = random.normal(size=(2200, 3)) + np.outer(y, [0.6, 0, 0])
        target, own = Target("classes", y[:200], 2), recipe(3, "logistic", "classes")
        fit = fit_pipeline(x[:200], target, np.arange(200), own, seed)
        new = Pipelines(fit, ((),)).held_out(
            x[200:], Target("classes", y[200:], 2), np.arange(2000)
        )
        held = conformal.covered(new, conformal.level_for(0.9))[0]
        covered.append([held[y[200:] == side].mean() for side in (0, 1)])
    assert all(0.89 < own < 0.96 for own in np.mean(covered, axis=0))


def test_late_fusion_averages_the_blocks_that_a_row_has():
    x = np.random.default_rng(0).normal(size=(60, 2))
    layouts = Layout(np.array([0]), NONE), Layout(np.array([1]), NONE)
    y, patients = classes(x.sum(axis=1) > 0), np.arange(60)
    fused, first, second = (
        fit_pipeline(x, y, patients, replace(recipe(2), layouts=own), 0)
        for own in (layouts, layouts[:1], layouts[1:])
    )
    np.testing.assert_allclose(fused.predict(x), (first.predict(x) + second.predict(x)) / 2)
    x[:, 1] = np.nan
    np.testing.assert_allclose(fused.predict(x), first.predict(x))


def test_each_fold_picks_its_own_best():
    x = np.random.default_rng(0).normal(size=(100, 1))
    fits, _ = validated(x, classes(x[:, 0] > 0), recipe(1, "baseline"), recipe(1))
    assert all(a is b for a, b in zip(best_of(fits), fits[1], strict=True))


def test_a_learning_curve_grows_by_whole_patients():
    random, patients = np.random.default_rng(0), np.repeat(np.arange(100), 2)
    x = random.normal(size=(200, 2))
    target = classes(patients % 4 == 0)
    folds = repeated_folds(target, patients, 4, 1, 0)
    steps = learning_steps(x, target, patients, folds, recipe(2), 3, 0, LocalContext())
    assert [step.patients for step in steps] == pytest.approx([15, 45, 75], abs=1)
    for fold, parts in enumerate(zip(*(step.apparent for step in steps), strict=True)):
        assert set(parts[0].patients) < set(parts[1].patients) < set(parts[2].patients)
        assert set(parts[2].patients).isdisjoint(patients[folds[0] == fold])
        assert set(np.unique(parts[0].patients, return_counts=True)[1]) == {2}
        assert parts[0].target.values.mean() == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("name", ["random-forest", "gradient-boosting"])
def test_trees_grown_a_few_at_a_time_are_the_same_and_can_be_cancelled(name, monkeypatch):
    x = np.random.default_rng(0).normal(size=(60, 4))
    target, reports = classes(x[:, 0] > x[:, 1]), []

    def fitted(context):
        job = x, recipe(4, name), np.ones(60, bool), 0
        return fit_each([job], target, np.arange(60), context)[0].predict(x)

    def cancel_soon(fraction, message):
        reports.append(fraction)
        if len(reports) == 10:
            context.cancel()

    at_once = fitted(LocalContext())
    monkeypatch.setattr(trees, "_TALLIES_AT_A_TIME", 1000)
    assert (fitted(LocalContext()) == at_once).all()
    with pytest.raises(CancelledError):
        fitted(context := LocalContext(cancel_soon))
    assert reports == [0] * 10
