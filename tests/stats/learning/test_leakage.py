import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.leakage import giveaways

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RANDOM = np.random.default_rng(0)
CLASS = np.arange(120) % 3 == 0
NUMBER, NOISE = RANDOM.lognormal(size=120), RANDOM.normal(size=120)
TARGETS = {
    "classes": Target("classes", CLASS.astype(int), 2),
    "number": Target("number", NUMBER),
    "survival": Target("survival", NUMBER, exact=CLASS),
}


@pytest.mark.parametrize(
    ("kind", "column", "sign"),
    [
        ("classes", 2 - CLASS, "copy"),
        ("classes", CLASS ^ (np.arange(120) < 3), "separates"),
        ("classes", 9 * CLASS + NOISE, "separates"),
        ("classes", np.where(CLASS, 2, np.where(NOISE > 0, 1, 3)), "separates"),
        ("classes", np.where(CLASS | (NOISE > 1.3), np.nan, NOISE), "gaps"),
        ("classes", 2.5 * CLASS + NOISE, None),
        ("number", -np.log(NUMBER), "copy"),
        ("number", np.where(NOISE > 0, np.nan, NUMBER * 88.4), "copy"),
        ("number", np.digitize(NUMBER, [1, 2]), "bands"),
        ("number", np.where(NUMBER > 2, np.nan, NOISE), "gaps"),
        ("number", np.log(NUMBER) + 0.25 * NOISE, None),
        ("survival", NUMBER / 30.4, "copy"),
        ("survival", ~CLASS, "copy"),
        ("survival", np.where(CLASS, 60 + NOISE, np.nan), "gaps"),
        ("survival", NOISE, None),
    ],
)
def test_each_way_of_giving_an_outcome_away(kind, column, sign):
    found = giveaways(column[:, None].astype(float), np.array([True]), TARGETS[kind])
    assert found.get(0) == sign


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_wine, load_diabetes])
def test_the_strong_predictors_of_public_data_pass(load):
    x, y = load(return_X_y=True)
    target = Target("number", y) if load is load_diabetes else Target("classes", y, y.max() + 1)
    assert not giveaways(x, np.ones(x.shape[1], bool), target)


@pytest.mark.parametrize("rows", [10, 16, 40])
@pytest.mark.parametrize("kind", TARGETS)
def test_chance_among_many_columns_is_no_giveaway(kind, rows):
    random = np.random.default_rng(rows)
    x = np.hstack([random.normal(size=(rows, 300)), random.integers(3, size=(rows, 100))])
    x[:, 250:][random.random((rows, 150)) < 0.3] = np.nan
    assert not giveaways(x, np.ones(400, bool), TARGETS[kind][np.arange(rows)])
