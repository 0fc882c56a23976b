"""Tuned as the product tunes them, the families predict as well as scikit-learn's defaults."""

from functools import cache

import numpy as np
import pytest
from scipy import special
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners.outputs import outputs
from kitsview.stats.learning.pipeline import Recipe, fit_pipeline
from kitsview.stats.learning.preparation import Layout
from tests.stats.learners.test_every_learner import families, learner_for
from tests.stats.learners.test_learners_against_peers import theirs

PEERS = {
    "logistic": (linear_model.LinearRegression, linear_model.LogisticRegression),
    "elastic-net": (linear_model.ElasticNetCV, linear_model.LogisticRegression),
    "knn": (neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier),
    "tree": (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier),
    "random-forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier),
    "gradient-boosting": (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier),
    "svm": (svm.SVR, lambda: CalibratedClassifierCV(svm.SVC(), ensemble=False)),
    "neural-network": (neural_network.MLPRegressor, neural_network.MLPClassifier),
}


@cache
def data_sets(seed):
    """Each with its rows in a random order."""
    classes = [
        datasets.load_breast_cancer(return_X_y=True),
        datasets.load_wine(return_X_y=True),
        datasets.load_digits(n_class=4, return_X_y=True),
        datasets.make_moons(800, noise=0.25, random_state=0),
    ]
    numbers = [
        datasets.load_diabetes(return_X_y=True),
        datasets.make_friedman1(800, noise=1, random_state=0),
    ]
    found = [(x, Target("classes", y, y.max() + 1)) for x, y in classes]
    found += [(x, Target("number", scale(y))) for x, y in numbers]
    orders = [np.random.default_rng(seed).permutation(len(x)) for x, _ in found]
    return [(scale(x)[o], target[o]) for (x, target), o in zip(found, orders, strict=True)]


def tuned(name, x, target, patients):
    recipe = Recipe(learner_for(name, target), (Layout(np.arange(x.shape[1]), np.arange(0)),))
    with threadpool_limits(1):
        return fit_pipeline(x, target, patients, recipe, 0)


def skill(predicted, target):
    """R², or its like for the Brier score."""
    truth = outputs(target)
    return 1 - np.sum((predicted - truth) ** 2) / np.sum((truth - truth.mean(axis=0)) ** 2)


@families
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_defaults_predict_as_well_as_scikit_learns(name):
    gains, splits = [], 10 if name == "knn" else 1  # its choice of k varies most with the split
    for x, target in (each for seed in range(splits) for each in data_sets(seed)):
        size = min(len(x) * 3 // 5, 210)
        train, known, new, truth = x[:size], target[:size], x[size:], target[size:]
        peer = PEERS[name][target.kind == "classes"]()
        peer.set_params(**{key: 0 for key in peer.get_params() if key == "random_state"})
        ours = tuned(name, train, known, np.arange(size)).predict(new)
        gains.append(skill(ours, truth) - skill(theirs(peer, train, known, new), truth))
    assert np.reshape(gains, (splits, -1)).mean(axis=0).min() > -0.03
    assert np.mean(gains) > -0.01


def test_an_svm_is_not_misled_by_several_rows_of_a_patient():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1070, 10))
    y = (rng.random(1070) < special.expit(2 * x[:, 0] - 2 * x[:, 1])).astype(int)
    patients = np.arange(70).repeat(3)
    rows = x[patients] + 0.2 * rng.normal(size=(210, 10))
    chances = tuned("svm", rows, Target("classes", y[patients], 2), patients).predict(x[70:])
    line = linear_model.LogisticRegression().fit(special.logit(chances[:, 1:]), y[70:])
    assert 0.7 < line.coef_[0, 0] < 1.6


def test_an_svms_scores_keep_one_scale_on_noise_so_that_they_can_be_recalibrated():
    target, spreads = Target("classes", (np.arange(170) < 15).astype(int), 2), []
    for seed in range(12):
        x = np.random.default_rng(seed).normal(size=(400, 10))
        model = learner_for("svm", target).fit(x[:170], target, {"gamma": 1, "cost": 5}, 0)
        spreads.append(special.logit(model.predict(x[170:])[:, 1]).std())
    assert max(spreads) < 5 * min(spreads)
