import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses import registry
from kitsview.core.context import LocalContext

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def result(demo):
    return kitsview.run("regress", demo, models=["tobit"], repeats=2)


def test_the_demos_noise_level_is_found(result):
    scores = result.tables["performance"].set_index(["model", "metric"])
    # Its SD is 9, and gaps in the earlier eGFR add a little.
    assert 8 < scores["estimate"]["tobit", "rmse"] < 12 < scores["lower"]["baseline", "rmse"]
    assert scores["estimate"]["baseline", "r_squared"] == pytest.approx(0, abs=0.02)
    assert "better than predicting the mean" in result.summary


def test_a_capped_outcome_gets_tobit_which_predicts_past_the_cap_unpunished():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"x": x, "y": np.minimum(85 + 15 * x + 5 * noise, 90)})
    result = kitsview.run("regress", table, outcome="y", cap=90, repeats=1, show="tobit")
    own = result.tables["predictions"].query("model == 'tobit'")
    assert own["predicted"].max() > 110
    assert own["interval_upper"].max() == 90
    scores = result.tables["performance"].set_index(["model", "metric"])["estimate"]
    errors = own["predicted"].clip(upper=90) - own["observed"]
    assert scores["tobit", "mae"] == pytest.approx(errors.abs().mean())
    assert scores["tobit", "rmse"] < 5 < 1.2 * scores["elastic-net", "rmse"]
    assert result.tables["residuals"]["p"].min() > 0.01


@pytest.mark.parametrize("coverage", [0.6, 0.9])
def test_intervals_hold_as_often_as_they_promise_and_as_the_table_says(result, demo, coverage):
    restated = registry.restate(result, demo, {"coverage": coverage}, LocalContext())
    own = restated.tables["predictions"].query("model == 'tobit'")
    inside = own["observed"].between(own["interval_lower"], own["interval_upper"]).mean()
    assert restated.tables["conformal"]["estimate"][0] == pytest.approx(inside)
    assert inside == pytest.approx(coverage, abs=0.06)


def test_too_few_rows_for_a_coverage_are_said_to_be(result, demo):
    few = demo.subset(np.arange(len(demo)) < 50, "fifty")
    found = kitsview.run("regress", few, models=["linear"], repeats=1, coverage=0.99)
    assert any("too few training rows to promise 99%" in note for note in found.notes)


def test_a_subgroup_that_the_model_fails_stands_out():
    random = np.random.default_rng(1)
    x, noise, site = *random.normal(size=(2, 300)), np.resize(["near", "near", "away"], 300)
    table = pd.DataFrame({"x": x, "site": site, "y": x + noise * np.where(site == "away", 3, 1)})
    given = {"outcome": "y", "predictors": ["x"], "models": ["linear"], "subgroups": ["site"]}
    scores = kitsview.run("regress", table, **given).tables["subgroups"]
    scores = scores.set_index(["metric", "subgroup"])
    assert scores["upper"]["rmse", "site: near"] < 2 < scores["lower"]["rmse", "site: away"]
    assert scores["upper"]["coverage", "site: away"] < 0.9
