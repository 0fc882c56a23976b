"""What all the families promise, on ordinary and on awkward training rows."""

import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners import find_learner
from kitsview.stats.learning.learners.outputs import outputs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FLEXIBLE = ["knn", "tree", "random-forest", "gradient-boosting", "svm", "neural-network"]
FAMILIES = ["logistic", "elastic-net", *FLEXIBLE]
families = pytest.mark.parametrize("name", FAMILIES)
targets = pytest.mark.parametrize("classes", [0, 2, 3])


def learner_for(name, target):
    numeric = name == "logistic" and target.kind == "number"
    return find_learner("linear" if numeric else name, target.kind)


def planted(classes, rows=80, terms=5):
    """Only the second term matters, and the last is constant."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, terms))
    x[:, -1] = 0
    signal = x[:, 1] + 0.3 * rng.normal(size=rows)
    if not classes:
        return x, Target("number", 60 + 20 * signal)
    return x, Target("classes", signal.argsort().argsort() * classes // rows, classes)


def fitted(name, x, target, seed=0):
    learner = learner_for(name, target)
    return learner.fit(x, target, learner.grid(*x.shape)[-1], seed)


def leaves(value):
    if not is_dataclass(value):
        return [value]
    assert value.__dataclass_params__.frozen
    return [leaf for field in fields(value) for leaf in leaves(getattr(value, field.name))]


@families
@targets
def test_a_trial_gives_what_each_fit_gives_in_any_order(name, classes):
    x, target = planted(classes)
    learner = learner_for(name, target)
    grid = learner.grid(60, 20)[:12]
    grid = [grid[place] for place in np.random.default_rng(0).permutation(len(grid))]
    tried = learner.trial(x[:60], target[:60], grid, 3, x[60:])
    for setting, found in zip(grid, tried, strict=True):
        if name == "random-forest":
            setting = {**setting, "trees": setting["trees"] // 3}
        expected = learner.fit(x[:60], target[:60], setting, 3).predict(x[60:])
        assert found == pytest.approx(expected, abs=0.01 * target.values.std())


@families
@targets
def test_a_model_is_plain_data_that_the_seed_decides(name, classes):
    x, target = planted(classes)
    x.flags.writeable = False
    first, second = LocalContext().map(lambda _: fitted(name, x, target, 7), [0, 1])
    for one, other in zip(leaves(first), leaves(second), strict=True):
        assert np.asarray(one).dtype.kind in "biuf"
        assert np.array_equal(one, other)
    is_random = name in ("random-forest", "gradient-boosting", "neural-network")
    differs = not np.allclose(first.predict(x), fitted(name, x, target, 8).predict(x))
    assert differs == (is_random or (name == "svm" and classes > 0))


@families
@targets
def test_a_row_gets_one_prediction_in_a_batch_of_any_size(name, classes):
    x, target = planted(classes)
    model, rows = fitted(name, x, target), np.arange(9000) % len(x)
    alone = np.concatenate([model.predict(row[None]) for row in x])
    assert np.allclose(model.predict(np.asfortranarray(x[rows])), alone[rows])
    assert model.predict(x[:0]).shape == (0, classes or 1)


@families
@targets
def test_importance_finds_the_planted_term(name, classes):
    importance = fitted(name, *planted(classes, rows=200)).importance()
    if name in ("knn", "svm"):
        assert importance is None
    else:
        assert importance.argmax() == 1
        assert importance[-1] == pytest.approx(0, abs=0.02 * importance.max())


@families
def test_the_unit_of_a_number_does_not_matter(name):
    x, target = planted(0)
    tiny = Target("number", target.values * 2.0**-40)
    expected = fitted(name, x, target).predict(x)
    assert fitted(name, x, tiny).predict(x) * 2.0**40 == pytest.approx(expected)


@pytest.mark.parametrize("name", ["baseline", *FAMILIES])
@settings(max_examples=25)
@given(
    values=st.lists(st.integers(0, 3), min_size=1, max_size=12),
    terms=st.sampled_from([1, 3, 30]),
    levels=st.sampled_from([1, 2, 1000]),
    kind=st.sampled_from(["classes", "number"]),
)
def test_awkward_training_rows_give_sound_predictions(name, values, terms, levels, kind):
    """Absent classes, one class, one row, constant or tied terms, separation, more terms."""
    rng = np.random.default_rng(len(values))
    x = rng.integers(levels, size=(len(values), terms)).astype(float)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9)
    target = Target(kind, np.array(values), 4 * (kind == "classes"))
    learner, new = learner_for(name, target), np.vstack([x, 50 * rng.normal(size=(3, terms))])
    grid = learner.grid(*x.shape)
    found = learner.fit(x, target, grid[-1], 0).predict(new)[None]
    if learner.trial:
        found = np.concatenate([found, learner.trial(x, target, grid, 0, new)])
    assert np.isfinite(found).all()
    if kind == "classes":
        assert found.min() >= 0
        assert np.allclose(found[..., np.unique(values)].sum(axis=-1), 1)
        assert np.allclose(found.sum(axis=-1), 1)
    if len(set(values)) == 1:
        assert np.allclose(found, outputs(target)[0])


def test_the_baseline_is_the_prevalence_or_the_mean():
    x, values = np.zeros((4, 1)), np.array([0, 2, 2, 2])
    chances = fitted("baseline", x, Target("classes", values, 3)).predict(x)
    assert chances.tolist() == [[0.25, 0, 0.75]] * 4
    assert fitted("baseline", x, Target("number", values)).predict(x).tolist() == [[1.5]] * 4


def test_an_unsuitable_name_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"(?s)no model .logistic.*linear.*elastic-net"):
        find_learner("logistic", "number")


def test_after_warming_up_nothing_compiles_and_no_peer_is_loaded():
    code = """
import sys
from kitsview.stats.learning.learners import warm_up
assert "numba" not in sys.modules
warm_up()
assert "sklearn" not in sys.modules
from tests.stats.learners.test_every_learner import FAMILIES, fitted, planted
for name in FAMILIES:
    for x, target in map(planted, (0, 2, 3)):
        fitted(name, x, target).predict(x[:1].T.copy().T)
from kitsview.stats import descent
from kitsview.stats.learning.learners import margin, tree_kernels as trees
kernels = descent.follow, margin.optimise, trees.fill_bins, trees.grow_forest, trees.grow_boosted
assert [len(each.signatures) for each in (*kernels, trees.add_leaves)] == [1] * 6
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[3])
