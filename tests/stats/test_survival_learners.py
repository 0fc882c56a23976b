"""The penalised Cox path, with values from R's glmnet 4.1-6, and the survival learners."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners import find_learner, learner_names
from kitsview.stats.survival.cox import fit_cox
from kitsview.stats.survival.cox_path import cox_path, first_penalty
from kitsview.stats.survival.kaplan_meier import kaplan_meier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TIMES = np.array([0.5, 1, 2, 4, 8])
GLMNET = {
    1.0: [
        [0, -0.3789159988, 0, 0, 0],
        [0.04818943621, -0.6295003349, 0, 0, 0],
        [0.08994043068, -0.6745845639, 0.01157250909, -0.03482383893, -0.02928824907],
    ],
    0.3: [
        [0, -0.4839871899, 0, 0, 0],
        [0.07564621253, -0.6437997980, 0.006166453266, -0.01913642989, -0.02117236290],
        [0.09286645772, -0.6755891102, 0.014818605869, -0.03790482771, -0.03325866731],
    ],
}


def simulated(rows, terms, seed=0):
    """With many tied times, some of them zero."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, terms))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    wait, lost = rng.exponential(4 / np.exp(x[:, 0])), rng.uniform(0, 12, rows)
    return x, Target("survival", np.floor(np.minimum(wait, lost)), exact=wait < lost, times=TIMES)


@pytest.mark.parametrize("mixing", GLMNET)
def test_the_path_matches_glmnet(shared, mixing):
    table = pd.read_csv(shared / "data/rdatasets/veteran.csv")
    x = table[["trt", "karno", "diagtime", "age", "prior"]]
    given = (x / x.std()).to_numpy(), table.time.values, table.status.values == 1
    assert_allclose(cox_path(*given, [0.2, 0.03, 0.003], mixing, 1e-9), GLMNET[mixing], atol=1e-6)


@given(st.integers(0, 99), st.sampled_from([3, 60]), st.floats(0.1, 1), st.floats(0.05, 1))
def test_no_nudge_to_a_coefficient_improves_the_fit(seed, terms, mixing, share):
    x, target = simulated(40, terms, seed)
    time, event = target.values, target.exact
    first = first_penalty(x, time, event, mixing)
    empty, beta = cox_path(x, time, event, [first, share * first], mixing, 1e-8)

    def cost(betas):
        linear = betas @ x.T
        loss = (np.log(np.exp(linear) @ (time[:, None] >= time)) - linear) @ event / len(time)
        return loss + share * first * (mixing * abs(betas) + (1 - mixing) * betas**2 / 2).sum(-1)

    assert not empty.any()
    assert (cost(beta + 1e-4 * np.vstack([np.eye(terms), -np.eye(terms)])) > cost(beta)).all()


@pytest.mark.parametrize(("rows", "terms"), [(200, 3), (30, 50)])
def test_the_cox_learner_is_the_cox_model_with_a_ridge(rows, terms):
    x, target = simulated(rows, terms)
    fit = fit_cox(target.values, target.exact, x, ridge=10.0)
    model = find_learner("cox", "survival").fit(x, target, {"ridge": 10.0}, 0)
    assert_allclose(model.predict(x), fit.survival(fit.risk, TIMES), atol=1e-4)


@pytest.mark.parametrize("name", learner_names("survival"))
@pytest.mark.parametrize("fault", [None, "no events", "all events at once", "constant terms"])
def test_every_learner_gives_falling_curves(name, fault):
    x, target = simulated(60, 4)
    time = np.ones(60) if fault == "all events at once" else target.values
    event = np.full(60, fault != "no events") if "events" in str(fault) else target.exact
    x, target = x * (fault != "constant terms"), Target("survival", time, exact=event, times=TIMES)
    learner = find_learner(name, "survival")
    curves = learner.fit(x, target, learner.grid(*x.shape)[-1], 0).predict(np.vstack([x, 1e4 * x]))
    assert curves.shape == (120, len(TIMES))
    assert (np.diff(curves, prepend=1, append=0) <= 1e-12).all()
    assert fault != "no events" or (curves == 1).all()


def test_tuning_the_penalty_tries_the_models_that_would_be_fitted():
    (x, target), learner = simulated(80, 12), find_learner("penalised-cox", "survival")
    settings = learner.grid(*x.shape)
    each = [learner.fit(x, target, setting, 0).predict(x) for setting in settings]
    assert_allclose(learner.trial(x, target, settings, 0, x), each, atol=3e-3)


def test_a_forest_with_nothing_to_split_on_is_kaplan_meier():
    (x, target), learner = simulated(300, 2), find_learner("survival-forest", "survival")
    curve = learner.fit(0 * x, target, learner.grid(*x.shape)[0], 0).predict(x[:1])[0]
    assert_allclose(curve, kaplan_meier(target.values, target.exact).survival_at(TIMES), atol=0.01)


def test_the_forest_finds_curves_that_cross():
    rng, learner = np.random.default_rng(0), find_learner("survival-forest", "survival")
    x = rng.normal(size=(1500, 3))
    time = 2 * rng.weibull(np.where(x[:, 0] > 0, 0.6, 2.5))
    target = Target("survival", time, exact=np.ones(1500, bool), times=TIMES)
    model = learner.fit(x, target, learner.grid(*x.shape)[1], 0)
    early, late = (model.predict(x[own]).mean(axis=0) for own in (x[:, 0] > 0.5, x[:, 0] < -0.5))
    assert early[1] < late[1] - 0.15
    assert early[3] > late[3] + 0.05
    assert model.importance().argmax() == 0
